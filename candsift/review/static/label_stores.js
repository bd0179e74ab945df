// Keep labels: in the browser for an offline page, or on the server's disk for a served one.

// These are the starts of names in the browser's storage. Released pages wrote them too.
const EVENT_PREFIX = "candsift.event.";
const OLD_LABEL_PREFIX = "candsift.label.";
const ADOPTED_PATH_PREFIX = "candsift.adopted.";

// There is one entry for each candidate and reviewer, so that two open pages cannot overwrite each
// other's work. An entry is { event, isOut, wasOut }. `isOut` says that the event is in a label
// file, and `wasOut` that a file has an earlier event which this one replaced.
class BrowserStore {
  constructor(page, warn) {
    this.warn = warn;
    this.entries = new Map();
    this.newEvents = [];
    this.useStorage((storage) => {
      this.adoptLabelsKeptByPath(storage, page.candidates);
      this.convertOldLabels(storage, page.candidates, page.labelRules.idPattern);
    });
    this.readEntries();
    this.save(page.events, true);
    this.newEvents.push(...page.events);
  }

  // The first pages kept a label under a path. It goes to the first candidate that is seen at
  // that path, and to no other, because another night may have a file of the same name.
  adoptLabelsKeptByPath(storage, candidates) {
    for (const { id, path } of candidates) {
      const label = storage.getItem(OLD_LABEL_PREFIX + path);
      if (!id || !label || storage.getItem(ADOPTED_PATH_PREFIX + path)) continue;
      if (!storage.getItem(OLD_LABEL_PREFIX + id)) storage.setItem(OLD_LABEL_PREFIX + id, label);
      storage.setItem(ADOPTED_PATH_PREFIX + path, id);
    }
  }

  // Older pages kept only the label's word, with no time or reviewer. Make an entry of each.
  convertOldLabels(storage, candidates, idPattern) {
    const paths = new Map(candidates.map((candidate) => [getKey(candidate), candidate.path]));
    for (const name of Object.keys(storage)) {
      if (!name.startsWith(OLD_LABEL_PREFIX)) continue;
      const key = name.slice(OLD_LABEL_PREFIX.length);
      const id = new RegExp(idPattern).test(key) ? key : "";
      if (!id && !paths.has(key)) continue;
      const label = storage.getItem(name);
      const event = { path: paths.get(key) ?? "", label, id, time: "", reviewer: "", comment: "" };
      const entryName = this.getEntryName(event);
      if (!storage.getItem(entryName)) {
        storage.setItem(entryName, JSON.stringify({ event, isOut: false, wasOut: true }));
      }
    }
  }

  // Read the entries with these names, or all of them, which another tab may have changed.
  readEntries(names) {
    this.useStorage((storage) => {
      for (const name of names ?? Object.keys(storage)) {
        if (!name?.startsWith(EVENT_PREFIX)) continue;
        const stored = JSON.parse(storage.getItem(name));
        const held = this.entries.get(name);
        if (!stored || (held && isLater(held.event, stored.event))) continue;
        this.entries.set(name, stored);
        this.newEvents.push(stored.event);
      }
    });
  }

  // Return the events that have been read since the last call.
  takeNewEvents() {
    return this.newEvents.splice(0);
  }

  save(events, isInAFile) {
    this.readEntries(events.map((event) => this.getEntryName(event)));
    for (const event of events) {
      const held = this.entries.get(this.getEntryName(event));
      if (held && isLater(held.event, event)) continue;
      this.writeEntry({ event, isOut: isInAFile, wasOut: Boolean(held?.isOut || held?.wasOut) });
    }
  }

  // A label that was taken back before any file had it need not be exported.
  isWorthExporting(event) {
    const entry = this.entries.get(this.getEntryName(event));
    return Boolean(event.label || event.comment || entry?.isOut || entry?.wasOut);
  }

  listUnexported() {
    const entries = [...this.entries.values()];
    return entries.filter((entry) => !entry.isOut && this.isWorthExporting(entry.event));
  }

  markAllExported() {
    for (const entry of this.listUnexported()) this.writeEntry({ ...entry, isOut: true });
  }

  // Return the text for the footer, and whether the page can be closed with no loss.
  getStatus() {
    const count = this.listUnexported().length;
    return { text: count ? `${count} not yet exported` : "All exported", isSafe: count === 0 };
  }

  getEntryName(event) {
    return `${EVENT_PREFIX}${getKey(event)}\n${event.reviewer}`;
  }

  writeEntry(entry) {
    const name = this.getEntryName(entry.event);
    this.entries.set(name, entry);
    this.useStorage((storage) => storage.setItem(name, JSON.stringify(entry)));
  }

  // The storage may be full or forbidden. The labels then last only while the page is open.
  useStorage(use) {
    try {
      use(window.localStorage);
    } catch {
      this.warn("This browser cannot keep labels: export them before you close the page.");
    }
  }
}

class ServerStore {
  constructor(page, server) {
    this.server = server;
    this.labelFile = page.labelFile;
    this.startingEvents = page.events;
    this.knownCount = page.events.length;
  }

  // Resolve to the events that the server has gained since the last call.
  async takeNewEvents() {
    const later = await this.server.get(`labels/${this.knownCount}`);
    this.knownCount += later.length;
    return [...this.startingEvents.splice(0), ...later];
  }

  save(events) {
    return this.server.postJson("labels", events);
  }

  isWorthExporting() {
    return true;
  }

  // Every label is in the server's file already, so there is nothing to mark.
  markAllExported() {}

  getStatus() {
    return { text: `Saved in ${getFileName(this.labelFile)}`, isSafe: true };
  }
}
