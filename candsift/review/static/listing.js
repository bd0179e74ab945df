// Decide which candidates are listed, and in what order.
//
// `run_query` in review/listing.py describes a query, and answers it for a served page.
// tests/review_cases.json holds the cases on which both copies must agree.

const COMPARISONS = {
  is: (value, wanted) => value === wanted,
  least: (value, limit) => value >= limit,
  most: (value, limit) => value <= limit,
};
const TYPOGRAPHIC_DASHES = /[\u2010-\u2015\u2212]/g;
const PSR_BEFORE_A_NAME = /(^|\s)psr\s*(?=[jb]?\d)/g;
const MOST_PANELS_KEPT = 500;
const RETRY_AFTER_MS = 1000;

// Return the words to search for. "PSR J1848−0123", pasted from a paper, gives "j1848-0123".
function splitSearchWords(text) {
  const plain = text.toLowerCase().replace(TYPOGRAPHIC_DASHES, "-").replace(PSR_BEFORE_A_NAME, " ");
  return plain.split(/\s+/).filter(Boolean);
}

// Return the query for the filters' settings. It holds the labels as they are now, so that rows
// do not move as they are labelled.
function makeQuery(settings, book) {
  const conditions = [];
  if (settings.verdict) conditions.push(["verdict", "is", settings.verdict]);
  if (settings["min-score"]) conditions.push(["score", "least", Number(settings["min-score"])]);
  if (settings["hide-known"]) conditions.push(["is_known", "is", false]);
  if (settings["hide-flagged"]) conditions.push(["is_rfi", "is", false]);
  if (settings.box) conditions.push(...settings.box);

  const labels = {};
  if (settings.sort === "label") {
    for (const key of book.listKeys()) labels[key] = book.listLabels(key)[0] ?? null;
  }
  // Most candidates have no label. So the query says whether those pass, and lists the exceptions.
  const passes = (key) => passesLabelFilter(settings.label, book, key);
  const unlabelledPass = passes("");
  return {
    conditions,
    words: splitSearchWords(settings.search),
    collapse: settings.fold,
    sort: settings.sort,
    descending: settings.descending,
    labels,
    keys: book.listKeys().filter((key) => passes(key) !== unlabelledPass),
    invert: unlabelledPass,
  };
}

// `wanted` is the value of the label filter: a label, or one of the choices above those.
function passesLabelFilter(wanted, book, key) {
  if (wanted === "") return true;
  if (wanted === "others") return !book.getOwnEvent(key)?.label;
  const labels = book.listLabels(key);
  if (wanted === "none") return labels.length === 0;
  if (wanted === "disputed") return labels.length > 1;
  return labels.includes(wanted);
}

function passesQuery(candidate, query, searchedColumns) {
  const meetsConditions = query.conditions.every(
    ([name, comparison, value]) => COMPARISONS[comparison](candidate[name], value));
  if (!meetsConditions || !query.words.length) return meetsConditions;
  const text = searchedColumns.map((name) => candidate[name] ?? "").join("\n").toLowerCase();
  return query.words.every((word) => text.includes(word));
}

// Return the groups that pass, in order, each as a list of candidates with the best one first.
// Unless the query collapses groups, each candidate is a group of its own.
// The label filter is left to `listRows`, which is run again after each label.
function findGroups(candidates, query, searchedColumns) {
  const passing = candidates.filter((candidate) => passesQuery(candidate, query, searchedColumns));
  const isBest = (candidate) => candidate.group_best === 1;
  const bestFirst = [...passing.filter(isBest), ...passing.filter((each) => !isBest(each))];
  const groups = new Map();
  for (const candidate of bestFirst) {
    const group = query.collapse ? candidate.group : candidate.row;
    if (!groups.has(group)) groups.set(group, []);
    groups.get(group).push(candidate);
  }
  return [...groups.values()].sort(([best], [other]) => compareCandidates(best, other, query));
}

// Return a negative number if `a` comes before `b`. Empty values come last in either direction,
// and equal ones keep the order of the ranked list.
function compareCandidates(a, b, query) {
  const valueA = getSortValue(a, query);
  const valueB = getSortValue(b, query);
  if (valueA === valueB) return a.row - b.row;
  if (valueA === null) return 1;
  if (valueB === null) return -1;
  const ascendingOrder = valueA < valueB ? -1 : 1;
  return query.descending ? -ascendingOrder : ascendingOrder;
}

function getSortValue(candidate, query) {
  const value = query.sort === "label" ? query.labels[getKey(candidate)] : candidate[query.sort];
  return value ?? null;
}

// Return the rows of the list: one for each closed group, and one for each member of an open one.
// A row `covers` the candidates that it represents. A closed group is filtered by the label of
// its best candidate, so that labelling that one does not bring up another member.
function listRows(groups, settings, book) {
  const rows = groups.flatMap((members) => {
    const [best] = members;
    const isOpen = members.length > 1 && settings.opened.includes(best.group);
    if (!isOpen) return [{ candidate: best, members, isOpen, isMember: false, covers: members }];
    return members.map((candidate) =>
      ({ candidate, members, isOpen, isMember: candidate !== best, covers: [candidate] }));
  });
  return rows.filter((row) => passesLabelFilter(settings.label, book, getKey(row.candidate)));
}

// An offline page holds all its candidates, with their panels.
class PageCandidates {
  constructor(page) {
    this.page = page;
  }

  getBatch() {
    return { candidates: this.page.candidates, start: 0 };
  }

  getPanels(candidate) {
    return candidate.panels;
  }

  readImport(bytes) {
    return readLabelFile(bytes, this.page.candidates, this.page.labelRules);
  }
}

// A served page fetches one batch of candidates at a time, and the panels when they are wanted.
class ServerCandidates {
  constructor(server) {
    this.server = server;
    this.requestsByRow = new Map();
  }

  // Resolve to the `candidates` from `start` on, the number `passing` in all, and a batch's `size`.
  async getBatch(query, start) {
    const batch = await this.server.postJson("list", { query, start });
    return { ...batch, start };
  }

  // Return the panels if they have arrived. If not, `onArrival` is called when they do.
  getPanels(candidate, onArrival = () => {}) {
    const request = this.requestsByRow.get(candidate.row) ?? this.requestPanels(candidate.row);
    if (!request.panels) request.arrival.then(onArrival);
    return request.panels;
  }

  requestPanels(row) {
    const request = {};
    request.arrival = this.server.get(`panels/${row}`)
      .catch((error) => {
        setTimeout(() => this.requestsByRow.delete(row), RETRY_AFTER_MS);
        return { error: `could not be fetched: ${error.message}`, others: [] };
      })
      .then((panels) => {
        request.panels = panels;
      });
    this.requestsByRow.set(row, request);
    if (this.requestsByRow.size > MOST_PANELS_KEPT) {
      const [oldestRow] = this.requestsByRow.keys();
      this.requestsByRow.delete(oldestRow);
    }
    return request;
  }

  readImport(bytes) {
    return this.server.postBytes("import", bytes);
  }
}
