// Where labels are kept: in the browser for a page that is a file, or on the server's disk.

const OUR_ID = /^c[0-9a-f]{20}$/;
const EVENT_PREFIX = "candsift.event.";

// One entry for each candidate and reviewer, so that two open pages cannot overwrite each other's work.
// `isOut` says that a file has this event, and `wasOut` that a file has one which it replaced.
class BrowserStore {
  constructor(page, warn) {
    this.warn = warn;
    this.entries = new Map();
    this.unseen = [];
    this.withStorage((storage) => this.adoptOlder(storage, page.candidates));
    this.reload();
    this.save(page.events, true);
    this.unseen.push(...page.events);
  }

  // Older pages kept a bare label under an ID or, before that, a path. One under a path goes to the first
  // content that is seen there, and no other.
  adoptOlder(storage, candidates) {
    const paths = new Map(candidates.map((each) => [keyOf(each), each.path]));
    for (const { id, path } of candidates) {
      const label = id && storage.getItem(`candsift.label.${path}`);
      if (!label || storage.getItem(`candsift.adopted.${path}`)) continue;
      if (!storage.getItem(`candsift.label.${id}`)) storage.setItem(`candsift.label.${id}`, label);
      storage.setItem(`candsift.adopted.${path}`, id);
    }
    for (const name of Object.keys(storage).filter((each) => each.startsWith("candsift.label."))) {
      const key = name.slice("candsift.label.".length);
      const id = OUR_ID.test(key) ? key : "";
      const event = { path: paths.get(key) ?? "", label: storage.getItem(name), id, time: "", reviewer: "", comment: "" };
      if ((id || paths.has(key)) && !storage.getItem(this.nameOf(event))) {
        storage.setItem(this.nameOf(event), JSON.stringify({ event, isOut: false, wasOut: true }));
      }
    }
  }

  reload(names) {
    this.withStorage((storage) => {
      for (const name of (names ?? Object.keys(storage)).filter((each) => each?.startsWith(EVENT_PREFIX))) {
        const entry = JSON.parse(storage.getItem(name));
        if (!entry || isLater(this.entries.get(name)?.event ?? entry.event, entry.event)) continue;
        this.entries.set(name, entry);
        this.unseen.push(entry.event);
      }
    });
  }

  news() {
    return this.unseen.splice(0);
  }

  save(events, isOut) {
    this.reload(events.map((event) => this.nameOf(event)));
    for (const event of events) {
      const old = this.entries.get(this.nameOf(event));
      if (old && isLater(old.event, event)) continue;
      this.put({ event, isOut, wasOut: Boolean(old?.isOut || old?.wasOut) });
    }
  }

  // A label that was taken back before any file had it is of no interest.
  isWorthExporting(event) {
    const entry = this.entries.get(this.nameOf(event));
    return Boolean(event.label || event.comment || entry?.isOut || entry?.wasOut);
  }

  unexported() {
    return [...this.entries.values()].filter(({ event, isOut }) => !isOut && this.isWorthExporting(event)).length;
  }

  noteExport() {
    for (const entry of this.entries.values()) {
      if (!entry.isOut && this.isWorthExporting(entry.event)) this.put({ ...entry, isOut: true });
    }
  }

  status() {
    const count = this.unexported();
    return { text: count ? `${count} not yet exported` : "All exported", isSafe: !count };
  }

  nameOf(event) {
    return `${EVENT_PREFIX}${keyOf(event)}\n${event.reviewer}`;
  }

  put(entry) {
    this.entries.set(this.nameOf(entry.event), entry);
    this.withStorage((storage) => storage.setItem(this.nameOf(entry.event), JSON.stringify(entry)));
  }

  withStorage(use) {
    try {
      use(window.localStorage);
    } catch {
      this.warn("This browser cannot keep labels: export them before you close the page.");
    }
  }
}

class ServerStore {
  constructor(page, ask) {
    this.ask = ask;
    this.file = page.labelFile;
    this.unseen = page.events;
    this.known = page.events.length;
  }

  async news() {
    const later = await this.ask(`labels/${this.known}`);
    this.known += later.length;
    return [...this.unseen.splice(0), ...later];
  }

  save(events) {
    return this.ask("labels", events);
  }

  isWorthExporting() {
    return true;
  }

  noteExport() {}

  status() {
    return { text: `Saved in ${this.file.split("/").at(-1)}`, isSafe: true };
  }
}

// Resolves to the server's answer, and rejects with words that can be shown.
const serverAsker = (token) => async (path, sent) => {
  const headers = { "X-Token": token, "Content-Type": "application/json" };
  const options = sent === undefined ? { headers } : { headers, method: "POST", body: JSON.stringify(sent) };
  const response = await fetch(path, options).catch(() => {
    throw new Error("the server does not answer");
  });
  if (response.status === 403) throw new Error("the server has been restarted; open its new address");
  if (!response.ok) throw new Error(await response.text());
  return response.json();
};
