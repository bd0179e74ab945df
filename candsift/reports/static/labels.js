// Labels: kept in the browser by each candidate's path, and exchanged as CSV.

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

class Labels {
  constructor(paths, version, endings, warn) {
    this.paths = paths;
    this.endings = endings;
    this.version = version;
    this.warn = warn;
    this.byPath = new Map();
    this.history = [];
    this.reload();
  }

  reload() {
    this.withStorage((storage) => {
      for (const path of this.paths) this.byPath.set(path, storage.getItem(this.keyOf(path)) || "");
    });
  }

  get(path) {
    return this.byPath.get(path) || "";
  }

  count() {
    return [...this.byPath.values()].filter(Boolean).length;
  }

  // Several [path, label] pairs are one step to undo.
  set(changes) {
    this.history.push(changes.map(([path]) => [path, this.get(path)]));
    this.apply(changes);
  }

  // Returns the first path that was changed back.
  undo() {
    const changes = this.history.pop();
    if (changes) this.apply(changes);
    return changes?.[0]?.[0];
  }

  toCsv() {
    // A spreadsheet would run a cell that starts like a formula; "./" keeps it a path.
    const cell = (path) => `"${path.replace(/^[=+\-@\t\r]/, "./$&").replaceAll('"', '""')}"`;
    const lines = [...this.byPath]
      .filter(([, label]) => label)
      .map(([path, label]) => `${cell(path)},${label},${this.version}\n`);
    return "path,label,labels_version\n" + lines.join("");
  }

  // Reads our export or CandyJar's. Labels of candidates on other pages go on to the next export.
  importCsv(text) {
    const rows = parseCsv(text);
    const place = (row, pattern) => row.findIndex((cell) => pattern.test(cell));
    const [pathName, labelName] = [/^(path|png|png_path|file|filename)$/i, /^(label|classification)$/i];
    const top = rows.findIndex((row) => place(row, pathName) >= 0 && place(row, labelName) >= 0);
    if (top < 0) throw new Error("it has no columns named path and label");
    const [pathAt, labelAt] = [place(rows[top], pathName), place(rows[top], labelName)];
    const find = pathFinder(this.paths, this.endings);
    const changes = new Map();
    let elsewhere = 0;
    for (const row of rows.slice(top + 1)) {
      const word = (row[labelAt] || "").toUpperCase();
      const label = CLASSES.some((each) => each.name === word) ? word : OTHER_WORDS[word];
      if (!row[pathAt] || !word || /^(UNCAT|UNKNOWN|DISPUTED)$/.test(word)) continue;
      if (!label) throw new Error(`"${row[labelAt]}" is not a label`);
      const path = find(row[pathAt]);
      if (!path) elsewhere += 1;
      changes.set(path || row[pathAt], label);
    }
    if (changes.size) this.set([...changes]);
    return { imported: changes.size, elsewhere };
  }

  // One entry a candidate, so that two open pages cannot overwrite each other's work.
  keyOf(path) {
    return `candsift.label.${path}`;
  }

  apply(changes) {
    for (const [path, label] of changes) this.byPath.set(path, label);
    this.withStorage((storage) => {
      for (const [path, label] of changes) {
        if (label) storage.setItem(this.keyOf(path), label);
        else storage.removeItem(this.keyOf(path));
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

// Finds a candidate by its path or, where that is unambiguous, by its or its plot's name.
function pathFinder(paths, endings) {
  const [stem, picture] = [endings.stem, endings.picture].map((list) => new RegExp(`(\\.(${list.join("|")}))+$`, "i"));
  const parts = (path) => path.replace(stem, "").split(/[/\\]/);
  const exact = new Set(paths);
  const byName = new Map();
  for (const path of paths) {
    const name = parts(path).at(-1);
    byName.set(name, [...(byName.get(name) || []), path]);
  }
  return (given) => {
    if (exact.has(given)) return given;
    const [name, folder] = parts(given).reverse();
    const needsFolder = folder && folder !== "." && !picture.test(given);
    const fits = (byName.get(name) || []).filter((path) => !needsFolder || parts(path).at(-2) === folder);
    return fits.length === 1 ? fits[0] : undefined;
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
