// Hold the page's labels, and make, undo and import them.
//
// An "event" is one label, given by one reviewer at one time:
// { path, label, id, time, reviewer, comment }. Events merge by the rules of labels/events.py.
// tests/review_cases.json holds the cases on which both copies must agree.

// Return what the labels of a candidate, or of an event, are kept under. A label belongs to the
// candidate's content, so the path is used only if there is no ID.
function getKey(candidateOrEvent) {
  return candidateOrEvent.id || candidateOrEvent.path;
}

// Return a text that sorts events by time, then by label, then by comment.
function getSortText(event) {
  return [event.time, event.label, event.comment].join("\0");
}

function isLater(event, other) {
  return !other || getSortText(event) > getSortText(other);
}

// Older label files have neither times nor reviewers.
function hasNoTimeOrReviewer(event) {
  return !event.time && !event.reviewer;
}

// Return whether two labels by one reviewer differ in meaning, with no time to say which is later.
function isContradiction(event, other, words) {
  if (event.time || other.time) return false;
  return interpretLabel(event.label, words) !== interpretLabel(other.label, words);
}

class LabelBook {
  // `store` is one of label_stores.js, and `words` are those that `interpretLabel` needs.
  constructor(store, reviewer, words) {
    this.store = store;
    this.reviewer = reviewer;
    this.words = words;
    // For each key, a Map from each reviewer's name, in lower case, to their latest event.
    this.byKey = new Map();
    // Each step is a list of { event, before }, where `before` is the event that it replaced.
    this.undoSteps = [];
    // The number of changes that are waiting in the queue, or being saved.
    this.pending = 0;
    this.queue = Promise.resolve();
  }

  merge(events) {
    for (const event of events) {
      const byReviewer = this.byKey.get(getKey(event)) ?? new Map();
      const reviewer = event.reviewer.toLowerCase();
      if (isLater(event, byReviewer.get(reviewer))) byReviewer.set(reviewer, event);
      this.byKey.set(getKey(event), byReviewer);
    }
  }

  listKeys() {
    return [...this.byKey.keys()];
  }

  getLatest(key, reviewer) {
    return this.byKey.get(key)?.get(reviewer.toLowerCase());
  }

  // Return each reviewer's current event for one candidate. An event with neither time nor
  // reviewer is left out if any has a time.
  listCurrentEvents(key) {
    const events = [...(this.byKey.get(key)?.values() ?? [])];
    if (!events.some((event) => event.time)) return events;
    return events.filter((event) => !hasNoTimeOrReviewer(event));
  }

  listAllCurrentEvents() {
    return this.listKeys().flatMap((key) => this.listCurrentEvents(key));
  }

  // Return a candidate's current labels: none, one, or several if reviewers disagree.
  listLabels(key) {
    const labels = this.listCurrentEvents(key).map((event) => event.label);
    return [...new Set(labels.filter(Boolean))].sort();
  }

  // Return this reviewer's event. One from an older file, with no name on it, counts as theirs.
  getOwnEvent(key) {
    const latest = this.getLatest(key, this.reviewer);
    return latest ?? this.listCurrentEvents(key).find(hasNoTimeOrReviewer);
  }

  // Label candidates, as one step to undo. Without `comment`, each keeps the comment that it has.
  label(candidates, label, comment) {
    return this.runInTurn(async () => {
      const candidateByKey = new Map(candidates.map((candidate) => [getKey(candidate), candidate]));
      const step = [...candidateByKey].map(([key, candidate]) => {
        const before = this.getOwnEvent(key);
        const event = this.makeEvent(candidate, label, comment ?? before?.comment ?? "");
        return { event, before };
      });
      await this.save(step.map((change) => change.event));
      this.undoSteps.push(step);
    });
  }

  // Undo the last step. Resolve to the `keys` that were changed back, and to `changedElsewhere`:
  // the number that were left alone because they have been labelled again since.
  undo() {
    return this.runInTurn(async () => {
      const step = this.undoSteps.at(-1) ?? [];
      const undone = step.filter(({ event }) => this.isLatest(event));
      const restored = undone.map(({ event, before }) =>
        this.makeEvent(event, before?.label ?? "", before?.comment ?? "", event.reviewer));
      await this.save(restored);
      this.undoSteps.pop();
      // A restored label is a new event. The earlier step that first gave that label must point
      // to the new event, so that it can be undone in its turn.
      const replacements = new Map(undone.map(({ before }, index) => [before, restored[index]]));
      for (const change of this.undoSteps.flat()) {
        change.event = replacements.get(change.event) ?? change.event;
      }
      return { keys: restored.map(getKey), changedElsewhere: step.length - undone.length };
    });
  }

  isLatest(event) {
    return getSortText(this.getLatest(getKey(event), event.reviewer)) === getSortText(event);
  }

  // Save the imported events that are new, and resolve to the number of each outcome.
  // This cannot be undone: they are someone's records, and taking one back would be a new verdict.
  importEvents(events) {
    return this.runInTurn(async () => {
      const imported = new LabelBook();
      imported.merge(events);
      const counts = { added: 0, changed: 0, known: 0, contradictory: 0 };
      const newEvents = [];
      for (const event of imported.listAllCurrentEvents()) {
        const held = this.getLatest(getKey(event), event.reviewer);
        if (held && isContradiction(event, held, this.words)) {
          counts.contradictory += 1;
        } else if (!this.wouldBeCurrent(event)) {
          counts.known += 1;
        } else {
          newEvents.push(event);
          if (event.label === (held?.label ?? "")) counts.known += 1;
          else if (held?.label) counts.changed += 1;
          else counts.added += 1;
        }
      }
      await this.save(newEvents, { isInAFile: true });
      return counts;
    });
  }

  wouldBeCurrent(event) {
    const key = getKey(event);
    const hasTimedEvent = this.listCurrentEvents(key).some((other) => other.time);
    if (hasNoTimeOrReviewer(event) && hasTimedEvent) return false;
    return isLater(event, this.getLatest(key, event.reviewer));
  }

  // Take in what other tabs have done.
  refresh() {
    return this.runInTurn(() => {});
  }

  // Return a new event. It is later than the one that it replaces, even if the clock is wrong.
  makeEvent(candidate, label, comment, reviewer = this.reviewer) {
    const replacedMs = Date.parse(this.getLatest(getKey(candidate), reviewer)?.time) || 0;
    const time = new Date(Math.max(Date.now(), replacedMs + 1)).toISOString();
    return { path: candidate.path, label, id: candidate.id ?? "", time, reviewer, comment };
  }

  // The store gets the events first, so that no label is shown before it has been saved.
  async save(events, { isInAFile = false } = {}) {
    if (events.length) await this.store.save(events, isInAFile);
    this.merge(events);
  }

  // Run `change` after all earlier changes, and after taking in the store's new events.
  runInTurn(change) {
    this.pending += 1;
    const done = this.queue
      .then(async () => {
        this.merge(await this.store.takeNewEvents());
        return change();
      })
      .finally(() => {
        this.pending -= 1;
      });
    // A change that fails must not stop those after it.
    this.queue = done.catch(() => {});
    return done;
  }
}
