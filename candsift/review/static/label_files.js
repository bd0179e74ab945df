// Label files: ours, CandyJar's and people's own, as docs/formats.md describes them.

const PICTURE_FOLDER = /^(plot|png|fig|figure|image|picture)s?$/i;
const COLUMN_NAMES = {
  path: /^(path|png(_path)?|(file|cand|candidate|pfd|archive)_?(name|path|file)?|name)$/i,
  label: /^(label|classification)$/i,
  id: /^id$/i,
  time: /^time$/i,
  reviewer: /^reviewer$/i,
  comment: /^comment$/i,
  version: /^labels_version$/i,
};

function labelsCsv(events, version) {
  // A spreadsheet would run a cell that starts like a formula. "./" keeps a path a path.
  const cell = (text, mark = "'") => text && `"${text.replace(/^[=+\-@\t\r]/, `${mark}$&`).replaceAll('"', '""')}"`;
  const lines = events.map(({ path, label, id, time, reviewer, comment }) =>
    [cell(path, "./"), cell(label), id, version, time, cell(reviewer), cell(comment)].join(",") + "\n");
  return "path,label,id,labels_version,time,reviewer,comment\n" + lines.sort().join("");
}

// A file's events. Those that have no ID still have the path as the file gives it.
function eventsInCsv(text, { words, labelsVersion }) {
  const rows = parseCsv(text.replace(/^\uFEFF/, "")).filter((row) => row.some(Boolean) && !/^#(\s|#|$)/.test(row[0]));
  const placesIn = (row) => Object.fromEntries(
    Object.entries(COLUMN_NAMES).map(([name, form]) => [name, row.findIndex((cell) => form.test(cell.trim()))]));
  const isHeader = (row) => placesIn(row).label >= 0 && Math.max(placesIn(row).path, placesIn(row).id) >= 0;
  const top = rows.findIndex(isHeader);
  if (top < 0) throw new Error("it has no column named label beside one named path or id");
  const places = Object.entries(placesIn(rows[top]));
  return rows.slice(top + 1).filter((row) => row.join() !== rows[top].join()).flatMap((row) => {
    const given = Object.fromEntries(places.map(([name, place]) => [name, (row[place] ?? "").trim()]));
    if (Number(given.version) > labelsVersion) throw new Error("it was written by a newer candsift");
    const [reviewer, comment] = [given.reviewer, given.comment].map((each) => each.replace(/^'(?=[=+\-@])/, ""));
    const id = OUR_ID.test(given.id.toLowerCase()) ? given.id.toLowerCase() : "";
    const time = standardTime(given.time);
    if (given.time && given.version && !time) throw new Error(`the time "${given.time}" is not of the form 2027-01-31T23:59:59Z`);
    const event = { path: given.path, label: standardLabel(given.label, words), id, time, reviewer, comment };
    return keyOf(event) && (event.label || time) ? [event] : [];
  });
}

function standardLabel(given, { missing, patterns }) {
  const text = given.toLowerCase().replace(/^['"]|['"]$/g, "");
  const word = text.replace(/[\W_]/g, "");
  const named = CLASSES.find((each) => each.name && each.name.replace("_", "").toLowerCase() === word);
  const byNumber = { 1: "pulsar", 0: "nonpulsar", "-1": "nonpulsar" }[Number(text.replace(",", "."))];
  const byWord = Object.keys(patterns).find((name) => new RegExp(`^(${patterns[name]})$`).test(word));
  const label = missing.includes(text) ? "" : named?.name ?? byNumber ?? byWord;
  if (label === undefined) throw new Error(`"${given}" is not a label`);
  return label;
}

function standardTime(text) {
  const parts = text.match(/^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[-+]\d\d:\d\d)?)?$/);
  const time = parts && new Date(`${parts[1]}T${parts[2] ?? "00:00"}${parts[3] ?? "Z"}`);
  return time && !Number.isNaN(time.getTime()) ? time.toISOString() : "";
}

// With no times, nothing says which of two labels was meant.
function refuseContradictions(events) {
  const seen = new Map();
  for (const event of events.filter((each) => !each.time)) {
    const name = `${keyOf(event)}\n${event.reviewer.toLowerCase()}`;
    const other = seen.get(name) ?? event.label;
    if (other !== event.label) throw new Error(`${event.path || event.id} is both ${other} and ${event.label}`);
    seen.set(name, event.label);
  }
}

// Finds a candidate's key by its path, or by a name that has no folder and is its alone. A name in
// another folder may be another night's.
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
    return fits?.size === 1 ? [...fits][0] : null;
  };
}

function parseCsv(text) {
  const header = text.split(/[\r\n]+/).find((line) => /(^|[,;\t|])[ "]*(label|classification)[ "]*([,;\t|]|$)/i.test(line) && /[,;\t|]/.test(line));
  const separator = header?.match(/[,;\t|]/)[0] || ",";
  const cell = new RegExp(`(?: *"((?:[^"]|"")*)" *|([^${separator}\\r\\n]*))([${separator}]|[\\r\\n]+|$)`, "g");
  const rows = [[]];
  for (const [, quoted, bare, end] of text.matchAll(cell)) {
    rows.at(-1).push(quoted === undefined ? bare.trim() : quoted.replaceAll('""', '"'));
    if (end !== separator) rows.push([]);
  }
  return rows;
}
