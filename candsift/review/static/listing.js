// Which candidates are listed, and in what order. reports/review_list.py answers the same queries.

const TESTS = { is: (a, b) => a === b, least: (a, b) => a >= b, most: (a, b) => a <= b };

// "PSR J1848−0123" finds J1848-0123.
function searchWords(text) {
  return text.toLowerCase().replace(/[\u2010-\u2015\u2212]/g, "-").replace(/(^|\s)psr\s*(?=[jb]?\d)/g, " ")
    .split(/\s+/).filter(Boolean);
}

// From the filters' settings. The labels to sort by are fixed now, so that rows stay put as they are labelled.
function queryOf(settings, book) {
  const conditions = [
    settings.verdict && ["verdict", "is", settings.verdict],
    settings["min-score"] && ["score", "least", Number(settings["min-score"])],
    settings["hide-known"] && ["is_known", "is", false],
    settings["hide-flagged"] && ["is_rfi", "is", false],
    ...(settings.box ?? []),
  ].filter(Boolean);
  const labelled = [...book.byKey.keys()];
  const invert = passesLabelFilter(settings.label, book, "");
  return {
    conditions,
    words: searchWords(settings.search),
    fold: settings.fold,
    sort: settings.sort,
    descending: settings.descending,
    labels: Object.fromEntries(settings.sort === "label" ? labelled.map((key) => [key, book.labels(key)[0] ?? null]) : []),
    keys: labelled.filter((key) => passesLabelFilter(settings.label, book, key) !== invert),
    invert,
  };
}

function passesLabelFilter(wanted, book, key) {
  const labels = book.labels(key);
  const special = { "": true, none: !labels.length, others: !book.mine(key)?.label, disputed: labels.length > 1 };
  return special[wanted] ?? labels.includes(wanted);
}

// [best, ...members] for each group that passes, in order; or for each candidate, unless groups are folded.
function groupsOf(candidates, query, searched) {
  const groups = new Map();
  for (const each of candidates) {
    const text = query.words.length ? searched.map((name) => each[name] ?? "").join("\n").toLowerCase() : "";
    const passes = query.words.every((word) => text.includes(word))
      && query.conditions.every(([name, test, value]) => TESTS[test](each[name], value));
    if (!passes) continue;
    const name = query.fold ? each.group : each;
    if (!groups.has(name)) groups.set(name, []);
    groups.get(name)[each.group_best === 1 && groups.get(name)[0]?.group_best !== 1 ? "unshift" : "push"](each);
  }
  const valueOf = (each) => (query.sort === "label" ? query.labels[keyOf(each)] : each[query.sort]) ?? null;
  return [...groups.values()].sort(([a], [b]) => {
    const [first, second] = [valueOf(a), valueOf(b)];
    return (first === null) - (second === null)
      || (query.descending ? -1 : 1) * ((first > second) - (first < second)) || a.row - b.row;
  });
}

// All the candidates are in the page.
class PageCandidates {
  constructor(page) {
    this.all = page.candidates;
    this.find = (paths) => paths.map(keyFinder(page.candidates, page.endings));
  }

  batch() {
    return { candidates: this.all, start: 0 };
  }

  panels(candidate) {
    return candidate.panels;
  }
}

// A batch at a time, and each one's panels when they are wanted.
class ServerCandidates {
  constructor(ask) {
    this.ask = ask;
    this.find = (paths) => (paths.length ? ask("find", paths) : []);
    this.asked = new Map();
  }

  async batch(query, start) {
    return { ...(await this.ask("list", { query, start })), start };
  }

  // The panels if they have come, or else nothing, and `onArrival` is called when they do.
  panels(candidate, onArrival = () => {}) {
    const wanted = this.asked.get(candidate.row) ?? this.fetch(candidate.row);
    if (!wanted.panels) wanted.arrival.then(onArrival);
    return wanted.panels;
  }

  fetch(row) {
    const wanted = {};
    wanted.arrival = this.ask(`panels/${row}`).catch((error) => {
      setTimeout(() => this.asked.delete(row), 1000);
      return { error: `could not be fetched: ${error.message}`, others: [] };
    }).then((panels) => { wanted.panels = panels; });
    this.asked.set(row, wanted);
    if (this.asked.size > 500) this.asked.delete(this.asked.keys().next().value);
    return wanted;
  }
}
