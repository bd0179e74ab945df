// Write a label file, and read one in an offline page. docs/formats.md describes the format.
//
// A served page has Python read the file instead, in review/label_import.py. That also supplies
// the `rules` used here. tests/review_cases.json holds the cases on which both must agree.

const SEPARATORS = [",", ";", "\t", "|"];
// "#1.pfd" is a cell, and not the start of a comment.
const COMMENT_START = /^#(#|\s|$)/;
const SPREADSHEET_TOTAL = /^(grand |sub)?(total|sum|average|mean|count)s?:?$/i;
const FORMULA_START = /^[=+\-@\t\r]/;
const ESCAPE_BEFORE_FORMULA = /^'(?=[=+\-@])/;
const MS_PER_DAY = MINUTES_PER_DAY * MS_PER_MINUTE;
const MJD_OF_1970 = 40587;

// Return the text of a label file that holds these events.
function formatLabelFile(events, rules) {
  const lines = events.map((event) => {
    const cells = {
      path: formatCell(event.path, "./"),
      label: formatCell(event.label, "'"),
      id: event.id,
      labels_version: rules.version,
      time: event.time,
      reviewer: formatCell(event.reviewer, "'"),
      comment: formatCell(event.comment, "'"),
    };
    return rules.exportedColumns.map((name) => cells[name]).join(",") + "\n";
  });
  return rules.exportedColumns.join(",") + "\n" + lines.sort().join("");
}

// Return a quoted cell. `escape` goes before any text that a spreadsheet would run as a formula.
function formatCell(text, escape) {
  if (!text) return "";
  const safe = FORMULA_START.test(text) ? escape + text : text;
  return `"${safe.replaceAll('"', '""')}"`;
}

// Return a file's `events`, the number that are for no candidate on the page (`elsewhere`), and
// the number that were dropped as another night's (`otherNight`), as `read_import` does in Python.
function readLabelFile(bytes, candidates, rules) {
  const byKey = new Map(candidates.map((candidate) => [getKey(candidate), candidate]));
  const byName = new Map();
  for (const candidate of candidates) {
    for (const name of candidate.names) byName.set(name, candidate);
  }
  const result = { events: [], elsewhere: 0, otherNight: 0 };
  for (const row of readLabelRows(decodeText(bytes), rules)) {
    const event = toEvent(row, rules);
    // An empty label that has a time is kept, because it takes back an earlier one.
    if (!getKey(event) || !(event.label || event.time)) continue;
    const start = parseTime(row.utc);
    const candidate = event.id ? byKey.get(event.id) : findByPath(event.path, start, byName, rules);
    if (!candidate) {
      result.events.push(event);
      result.elsewhere += 1;
    } else if (!event.id && isOtherNight(event.path, start, candidate, rules)) {
      result.otherNight += 1;
    } else {
      result.events.push({ ...event, id: candidate.id ?? "", path: candidate.path });
    }
  }
  refuseContradictions(result.events, rules.words);
  return result;
}

function decodeText(bytes) {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new Error("it is not UTF-8 text; from a spreadsheet, save it as CSV UTF-8");
  }
}

// Return the rows of data, each with a text for every column that `findColumns` looks for.
function readLabelRows(text, rules) {
  for (const separator of SEPARATORS) {
    const rows = parseCsv(text, separator);
    // There may be a title above the header.
    const headerIndex = rows.findIndex((cells) => isHeader(cells, rules));
    if (headerIndex >= 0) return nameCells(rows[headerIndex], rows.slice(headerIndex + 1), rules);
  }
  throw new Error("it has no column named label beside one named path or id");
}

// Return the cells of each row that holds anything. A quoted cell may have several lines.
function parseCsv(text, separator) {
  const quotedCell = ' *"(?<quoted>(?:[^"]|"")*)" *';
  const bareCell = `(?<bare>[^${separator}\\r\\n]*)`;
  const cellEnd = `(?<end>[${separator}]|[\\r\\n]+|$)`;
  const rows = [[]];
  for (const match of text.matchAll(new RegExp(`(?:${quotedCell}|${bareCell})${cellEnd}`, "g"))) {
    const { quoted, bare, end } = match.groups;
    rows.at(-1).push((bare ?? quoted.replaceAll('""', '"')).trim());
    if (end !== separator) rows.push([]);
  }
  return rows.filter((cells) => cells.some(Boolean));
}

// Return a column's name in lower case, with one underscore between its words.
function normaliseName(name) {
  return name.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "_").replace(/^_|_$/g, "");
}

// Return the index of each column that the page reads, or -1 for one that is absent.
function findColumns(header, rules) {
  const names = header.map(normaliseName);
  const columns = {};
  for (const name of ["path", "id", "time", "reviewer", "comment", "utc", "labels_version"]) {
    columns[name] = names.indexOf(name);
  }
  if (columns.path < 0) {
    columns.path = names.findIndex((name) => isFullMatch(rules.pathColumnPattern, name));
  }
  // A file may have both our column of labels and CandyJar's.
  columns.label = names.findLastIndex((name) => rules.labelColumns.includes(name));
  columns.otherLabel = names.findIndex((name) => rules.labelColumns.includes(name));
  return columns;
}

function isHeader(cells, rules) {
  const columns = findColumns(cells, rules);
  return columns.label >= 0 && (columns.path >= 0 || columns.id >= 0);
}

function nameCells(header, rows, rules) {
  const columns = findColumns(header, rules);
  const names = header.map(normaliseName);
  const named = [];
  for (const cells of rows) {
    const [firstCell, ...otherCells] = cells;
    const isAlone = !otherCells.some(Boolean);
    const isComment = COMMENT_START.test(firstCell) || (firstCell.startsWith("#") && isAlone);
    const isTotal = [firstCell, cells[columns.path]].some((cell) => SPREADSHEET_TOTAL.test(cell));
    // Files that were joined with `cat` repeat the header.
    const isHeaderAgain = names.every((name, index) => name === normaliseName(cells[index] ?? ""));
    if (isComment || isTotal || isHeaderAgain) continue;
    if (cells.slice(header.length).some(Boolean)) {
      throw new Error(`the row of ${firstCell} has more cells than the header; `
        + "a cell that holds the separator needs quotes");
    }
    const row = {};
    for (const [name, index] of Object.entries(columns)) row[name] = cells[index] ?? "";
    named.push(row);
  }
  return named;
}

function toEvent(row, rules) {
  if (Number(row.labels_version) > rules.version) {
    throw new Error("it was written by a newer candsift; upgrade to read it");
  }
  if (interpretLabel(row.label, rules.words) !== interpretLabel(row.otherLabel, rules.words)) {
    throw new Error("the labels could be in any of the columns named label or classification, "
      + "which differ; remove one of them");
  }
  const label = standardiseLabel(row.label, rules);
  if (label === null) throw new Error(`"${row.label}" is not a label`);
  const time = standardiseTime(row.time);
  // In anyone else's file, the column `time` may mean something else.
  if (row.time && !time && row.labels_version) {
    throw new Error(`the time "${row.time}" is not of the form 2027-01-31T23:59:59Z; `
      + "correct it, or leave it empty");
  }
  const id = row.id.toLowerCase();
  return {
    path: row.path,
    label,
    id: isFullMatch(rules.idPattern, id) ? id : "",
    time,
    reviewer: row.reviewer.replace(ESCAPE_BEFORE_FORMULA, ""),
    comment: row.comment.replace(ESCAPE_BEFORE_FORMULA, ""),
  };
}

// Return the candidate that a path means, if the page can tell. `start` is CandyJar's `utc`, or
// null. `byName` has only the names that Python found to mean one candidate of the whole list.
function findByPath(path, start, byName, rules) {
  const stem = path.replace(new RegExp(rules.extensionsPattern, "i"), "");
  const atThatPath = byName.get(path) ?? byName.get(stem);
  if (atThatPath) return atThatPath;

  const folders = splitPath(stem);
  const namesake = byName.get(folders.pop());
  if (!namesake) return undefined;
  // A file of the same name in another folder may be from another night.
  const isPicture = rules.pictureExtensions.includes(path.split(".").at(-1).toLowerCase());
  const isInPlotFolder =
    folders.length === 1 && isFullMatch(rules.pictureFolderPattern, folders[0]);
  const hasSameStart = measureDaysApart(start, namesake) < rules.sameStartDays;
  return !folders.length || (isPicture && isInPlotFolder) || hasSameStart ? namesake : undefined;
}

function splitPath(path) {
  return path.split(/[/\\]/).filter((part) => part !== "" && part !== ".");
}

// Return the time between two observations' starts, or NaN if either is not known.
function measureDaysApart(start, candidate) {
  if (!start || !Number.isFinite(candidate.mjd)) return NaN;
  return Math.abs(start.clockMs / MS_PER_DAY + MJD_OF_1970 - candidate.mjd);
}

function isOtherNight(path, start, candidate, rules) {
  const isFarApart = measureDaysApart(start, candidate) > rules.otherNightDays;
  if (!isFarApart) return false;
  // A file name that holds the date is not used again on another night.
  const [date] = new Date(start.clockMs).toISOString().split("T");
  const name = splitPath(path).at(-1);
  return !name.includes(date) && !name.includes(date.replaceAll("-", ""));
}

// Throw an error if one reviewer's labels differ in meaning and no time says which is later.
function refuseContradictions(events, words) {
  const book = new LabelBook();
  book.merge(events);
  for (const event of events) {
    const latest = book.getLatest(getKey(event), event.reviewer);
    if (isContradiction(event, latest, words)) {
      throw new Error(`contradictory labels: ${event.path || event.id} is both ${event.label} `
        + `and ${latest.label}; remove one of them`);
    }
  }
}
