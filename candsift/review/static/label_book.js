// Labels as events, merged by the rule of tables/label_events.py: each reviewer's latest stands.

const CLASSES = [
  { key: "1", name: "T1_CAND", text: "Tier 1", help: "a convincing new pulsar, to observe again" },
  { key: "2", name: "T2_CAND", text: "Tier 2", help: "perhaps a pulsar, but faint or odd" },
  { key: "k", name: "KNOWN_PSR", text: "Known", help: "a known pulsar, or its harmonic" },
  { key: "b", name: "NB_PSR", text: "Nearby beam", help: "a pulsar that is stronger in another beam" },
  { key: "r", name: "RFI", text: "RFI", help: "radio interference" },
  { key: "n", name: "NOISE", text: "Noise", help: "a chance peak in the noise" },
  { key: "0", name: "", text: "Clear", help: "takes your label back" },
];

// A label belongs to a candidate's content. Only one that has no ID goes by its path.
const keyOf = (each) => each.id || each.path;
const orderOf = (event) => [event.time, event.label, event.comment].join("\0");
const isLater = (event, other) => !other || orderOf(event) > orderOf(other);

class LabelBook {
  constructor(store, reviewer) {
    this.store = store;
    this.reviewer = reviewer;
    this.byKey = new Map();
    this.steps = [];
    this.pending = 0;
    this.queue = Promise.resolve();
  }

  merge(events) {
    for (const event of events) {
      const byReviewer = this.byKey.get(keyOf(event)) ?? new Map();
      const reviewer = event.reviewer.toLowerCase();
      if (isLater(event, byReviewer.get(reviewer))) byReviewer.set(reviewer, event);
      this.byKey.set(keyOf(event), byReviewer);
    }
  }

  latest(key, reviewer = this.reviewer) {
    return this.byKey.get(key)?.get(reviewer.toLowerCase());
  }

  // Each reviewer's. One with neither time nor reviewer gives way to any that has a time.
  standing(key) {
    const events = [...(this.byKey.get(key)?.values() ?? [])];
    return events.some((each) => each.time) ? events.filter((each) => each.time || each.reviewer) : events;
  }

  // The different labels that stand: none, one, or several where reviewers disagree.
  labels(key) {
    return [...new Set(this.standing(key).map((each) => each.label).filter(Boolean))].sort();
  }

  // One step to undo. `comment` takes the place of each one's own.
  label(candidates, label, comment) {
    return this.inTurn(async () => {
      const unique = [...new Map(candidates.map((each) => [keyOf(each), each])).values()];
      const before = unique.map((each) => this.mine(keyOf(each)));
      const made = unique.map((each, place) => this.eventFor(each, label, comment ?? before[place]?.comment ?? ""));
      await this.save(made);
      this.steps.push(made.map((event, place) => ({ event, before: before[place] })));
    });
  }

  // Resolves to the keys that were changed back, and how many have been labelled again since.
  undo() {
    return this.inTurn(async () => {
      const step = this.steps.at(-1) ?? [];
      const stands = ({ event }) => orderOf(this.latest(keyOf(event), event.reviewer)) === orderOf(event);
      const undone = step.filter(stands);
      const made = undone.map(({ event, before }) =>
        this.eventFor(event, before?.label ?? "", before?.comment ?? "", event.reviewer));
      await this.save(made);
      this.steps.pop();
      // What an earlier step did now stands as a new event, and can be undone in its turn.
      const restored = new Map(undone.map(({ before }, place) => [before, made[place]]));
      for (const change of this.steps.flat()) change.event = restored.get(change.event) ?? change.event;
      return { keys: made.map(keyOf), overtaken: step.length - undone.length };
    });
  }

  // Not a step to undo: these are someone's records, and taking them back would be a new verdict.
  adopt(events) {
    return this.inTurn(async () => {
      const trial = new LabelBook();
      trial.merge(events);
      const counts = { added: 0, changed: 0, known: 0, clashing: 0 };
      const taken = [...trial.byKey.keys()].flatMap((key) => trial.standing(key)).filter((event) => {
        const own = this.latest(keyOf(event), event.reviewer);
        const isBare = !event.time && !event.reviewer && this.standing(keyOf(event)).some((each) => each.time);
        const clashes = own && !own.time && !event.time && own.label !== event.label;
        const isNew = !clashes && !isBare && isLater(event, own);
        const differs = isNew && event.label !== (own?.label ?? "");
        counts[clashes ? "clashing" : !differs ? "known" : own?.label ? "changed" : "added"] += 1;
        return isNew;
      });
      await this.save(taken, true);
      return counts;
    });
  }

  // Takes in what other tabs have done.
  refresh() {
    return this.inTurn(() => {});
  }

  mine(key) {
    return this.latest(key) ?? this.standing(key).find((each) => !each.time && !each.reviewer);
  }

  // Later than what it replaces, whatever the clock says.
  eventFor({ id = "", path }, label, comment, reviewer = this.reviewer) {
    const last = Date.parse(this.latest(id || path, reviewer)?.time) || 0;
    return { path, label, id, time: new Date(Math.max(Date.now(), last + 1)).toISOString(), reviewer, comment };
  }

  // Nothing is shown as labelled before the store has it.
  async save(events, isImported = false) {
    if (events.length) await this.store.save(events, isImported);
    this.merge(events);
  }

  // One change at a time, each on top of all that the store has.
  inTurn(work) {
    this.pending += 1;
    const done = this.queue.then(async () => {
      this.merge(await this.store.news());
      return work();
    }).finally(() => { this.pending -= 1; });
    this.queue = done.catch(() => {});
    return done;
  }
}
