// Labels: kept in the browser by each candidate's ID, and exchanged as CSV.

const CLASSES = [
  { key: "1", name: "T1_CAND", text: "Tier 1" },
  { key: "2", name: "T2_CAND", text: "Tier 2" },
  { key: "k", name: "KNOWN_PSR", text: "Known" },
  { key: "b", name: "NB_PSR", text: "Nearby beam" },
  { key: "r", name: "RFI", text: "RFI" },
  { key: "n", name: "NOISE", text: "Noise" },
  { key: "0", name: "", text: "Clear" },
];
const OTHER_WORDS = { PULSAR: "T1_CAND", 1: "T1_CAND", NONPULSAR: "NOISE", 0: "NOISE" };

const OUR_ID = /^c[0-9a-f]{20}$/;
const PICTURE_FOLDER = /^(plot|png|fig|figure|image|picture)s?$/i;

// A label belongs to a candidate's content. Only one that has no ID goes by its path.
const keyOf = (candidate) => candidate.id || candidate.path;

class Labels {
  constructor(candidates, version, endings, warn) {
    this.candidates = candidates;
    this.paths = new Map(candidates.map((each) => [keyOf(each), each.path]));
    this.endings = endings;
    this.version = version;
    this.warn = warn;
    this.byKey = new Map();
    this.history = [];
    this.adoptVersion1();
    this.reload();
  }

  // Version 1 kept labels by path. Each goes to the first content that is seen there, and no other.
  adoptVersion1() {
    this.withStorage((storage) => {
      for (const { id, path } of this.candidates) {
        const label = id && storage.getItem(this.entryOf(path));
        if (!label || storage.getItem(`candsift.adopted.${path}`)) continue;
        if (!storage.getItem(this.entryOf(id))) storage.setItem(this.entryOf(id), label);
        storage.setItem(`candsift.adopted.${path}`, id);
      }
    });
  }

  reload() {
    this.withStorage((storage) => {
      for (const key of this.candidates.map(keyOf)) this.byKey.set(key, storage.getItem(this.entryOf(key)) || "");
    });
  }

  get(key) {
    return this.byKey.get(key) || "";
  }

  count() {
    return [...this.byKey.values()].filter(Boolean).length;
  }

  // Several [key, label] pairs are one step to undo.
  set(changes) {
    this.history.push(changes.map(([key]) => [key, this.get(key)]));
    this.apply(changes);
  }

  // Returns the first key that was changed back.
  undo() {
    const changes = this.history.pop();
    if (changes) this.apply(changes);
    return changes?.[0]?.[0];
  }

  toCsv() {
    // A spreadsheet would run a cell that starts like a formula; "./" keeps it a path.
    const cell = (path) => `"${path.replace(/^[=+\-@\t\r]/, "./$&").replaceAll('"', '""')}"`;
    const lines = [...this.byKey]
      .filter(([, label]) => label)
      .map(([key, label]) => `${cell(this.paths.get(key))},${label},${OUR_ID.test(key) ? key : ""},${this.version}\n`);
    return "path,label,id,labels_version\n" + lines.join("");
  }

  // Reads our export or CandyJar's. Labels of candidates on other pages go on to the next export.
  importCsv(text) {
    const rows = parseCsv(text);
    const place = (row, pattern) => row.findIndex((cell) => pattern.test(cell));
    const [pathName, labelName] = [/^(path|png|png_path|file|filename)$/i, /^(label|classification)$/i];
    const top = rows.findIndex((row) => place(row, pathName) >= 0 && place(row, labelName) >= 0);
    if (top < 0) throw new Error("it has no columns named path and label");
    const [pathAt, labelAt, idAt] = [pathName, labelName, /^id$/i].map((name) => place(rows[top], name));
    const find = keyFinder(this.candidates, this.endings);
    const [changes, onThisPage] = [new Map(), new Set(this.candidates.map(keyOf))];
    let elsewhere = 0;
    for (const row of rows.slice(top + 1)) {
      const word = (row[labelAt] || "").toUpperCase();
      const label = CLASSES.some((each) => each.name === word) ? word : OTHER_WORDS[word];
      if (!row[pathAt] || !word || /^(UNCAT|UNKNOWN|DISPUTED)$/.test(word)) continue;
      if (!label) throw new Error(`"${row[labelAt]}" is not a label`);
      const id = (row[idAt] || "").toLowerCase();
      const key = OUR_ID.test(id) ? id : find(row[pathAt]) ?? row[pathAt];
      if (!onThisPage.has(key)) elsewhere += 1;
      if (!this.paths.has(key)) this.paths.set(key, row[pathAt]);
      changes.set(key, label);
    }
    if (changes.size) this.set([...changes]);
    return { imported: changes.size, elsewhere };
  }

  // One entry a candidate, so that two open pages cannot overwrite each other's work.
  entryOf(key) {
    return `candsift.label.${key}`;
  }

  apply(changes) {
    for (const [key, label] of changes) this.byKey.set(key, label);
    this.withStorage((storage) => {
      for (const [key, label] of changes) {
        if (label) storage.setItem(this.entryOf(key), label);
        else storage.removeItem(this.entryOf(key));
      }
    });
  }

  withStorage(use) {
    try {
      use(window.localStorage);
    } catch {
      this.warn("This browser cannot keep labels: export them before you close the page.");
    }
  }
}

// Finds a candidate by its path, or by a name that has no folder and is its alone. A name in another
// folder may be another night's.
function keyFinder(candidates, endings) {
  const [stem, picture] = [endings.stem, endings.picture].map((list) => new RegExp(`(\\.(${list.join("|")}))+$`, "i"));
  const parts = (path) => path.replace(stem, "").split(/[/\\]/).filter((part) => part !== ".");
  const keys = new Map();
  for (const each of candidates) {
    for (const name of [each.path, parts(each.path).join("/"), parts(each.path).at(-1)]) {
      keys.set(name, (keys.get(name) ?? new Set()).add(keyOf(each)));
    }
  }
  return (given) => {
    const names = parts(given);
    const isBesidePlots = names.length === 2 && picture.test(given) && PICTURE_FOLDER.test(names[0]);
    const fits = keys.get(given) ?? keys.get(isBesidePlots ? names[1] : names.join("/"));
    return fits?.size === 1 ? [...fits][0] : undefined;
  };
}

function parseCsv(text) {
  const header = text.split(/[\r\n]+/).find((line) => /label|classification/i.test(line) && /[,;\t]/.test(line));
  const separator = header?.match(/[,;\t]/)[0] || ",";
  const cell = new RegExp(`(?: *"((?:[^"]|"")*)" *|([^${separator}\\r\\n]*))(${separator}|[\\r\\n]+|$)`, "g");
  const rows = [[]];
  for (const [, quoted, bare, end] of text.matchAll(cell)) {
    rows.at(-1).push(quoted === undefined ? bare.trim() : quoted.replaceAll('""', '"'));
    if (end !== separator) rows.push([]);
  }
  return rows;
}
