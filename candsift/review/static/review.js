// The page's state: the rows, the place in them, and what labelling does to both.

const FIRST_SETTINGS = {
  search: "", verdict: "", label: "", "min-score": "", fold: true, "hide-known": false, "hide-flagged": false,
  box: null, sort: "rank", descending: false, isGallery: false, start: 0, row: null, opened: [],
};
const PREFETCHED = 4;

// A browser may forbid storage, and nothing here depends on it.
function remembered(kind, name, value) {
  try {
    if (value !== undefined) window[kind].setItem(name, JSON.stringify(value));
    return JSON.parse(window[kind].getItem(name));
  } catch {
    return null;
  }
}

class Review {
  constructor(page) {
    const ask = page.token && serverAsker(page.token);
    this.page = page;
    this.source = ask ? new ServerCandidates(ask) : new PageCandidates(page);
    this.store = ask ? new ServerStore(page, ask) : new BrowserStore(page, (text) => say(text, true));
    this.book = new LabelBook(this.store, remembered("localStorage", "candsift.reviewer") ?? page.reviewer);
    this.scatter = new Scatter(byId("scatter"), (each) => this.reveal(each), (box) => this.change({ box }));
    // A page that is made anew under the same name has other rows.
    this.memory = `candsift.place.${location.pathname}.${page.total}.${page.candidates?.[0]?.id}`;
    this.settings = { ...FIRST_SETTINGS, ...remembered("sessionStorage", this.memory) };
    [this.batch, this.groups, this.rows] = [{ candidates: [], start: 0 }, [], []];
  }

  async open() {
    await this.attempt("The labels could not be read", () => this.book.refresh());
    await this.load();
  }

  // Other filters or another order start from the top.
  change(settings) {
    Object.assign(this.settings, settings, { start: 0, row: null });
    this.query = null;
    return this.load();
  }

  async load() {
    const query = (this.query ??= queryOf(this.settings, this.book));
    const batch = await this.attempt("The list could not be fetched", () => this.source.batch(query, this.settings.start));
    if (!batch || query !== this.query) return;
    this.batch = batch;
    this.groups = groupsOf(batch.candidates, query, this.page.searched);
    this.scatter.fit(batch.candidates);
    this.arrange();
    const { row } = this.settings;
    this.pick((row === "last" ? this.rows.at(-1) : this.rows.find((each) => each.candidate.row === row) ?? this.rows[0])?.candidate);
  }

  turnBatch(step) {
    const start = this.batch.start + step * this.batch.size;
    if (!(start >= 0 && start < this.batch.passing)) return false;
    Object.assign(this.settings, { start, row: step < 0 ? "last" : null });
    this.load();
    return true;
  }

  // The label filter goes by a folded group's best, so labelling that never brings up another member.
  arrange() {
    const passes = (each) => passesLabelFilter(this.settings.label, this.book, keyOf(each));
    this.rows = this.groups.flatMap((members) => {
      const isOpen = members.length > 1 && this.settings.opened.includes(members[0].group);
      const rows = (isOpen ? members : [members[0]]).map((candidate, place) =>
        ({ candidate, members, isOpen, isMember: place > 0, covers: isOpen ? [candidate] : members }));
      return rows.filter((row) => passes(row.candidate));
    });
    this.shown = this.rows.flatMap((row) => row.covers);
  }

  // Of the current candidate; past the last row when there is none.
  place() {
    const place = this.rows.findIndex((row) => row.candidate === this.current);
    return place < 0 ? this.rows.length : place;
  }

  pick(candidate) {
    if (candidate !== this.current) byId("comment").value = candidate ? this.book.mine(keyOf(candidate))?.comment ?? "" : "";
    this.current = candidate;
    this.settings.row = candidate?.row ?? null;
    remembered("sessionStorage", this.memory, this.settings);
    scrollListTo(this);
    this.draw();
    for (const row of this.rows.slice(this.place() + 1, this.place() + 1 + PREFETCHED)) this.source.panels(row.candidate);
  }

  draw() {
    drawList(this);
    (this.settings.isGallery ? drawGallery : drawDetail)(this);
    this.scatter.draw(this.shown ?? [], this.current);
    drawStatus(this);
  }

  // After labels have changed. A row that the filter now drops hands the place on to the next.
  redraw() {
    const later = this.rows.slice(this.place()).map((row) => row.candidate);
    this.arrange();
    const listed = new Set(this.rows.map((row) => row.candidate));
    this.pick(later.find((each) => listed.has(each)));
  }

  // Picks a candidate that may be folded away in its group.
  reveal(candidate) {
    if (!this.rows.some((row) => row.candidate === candidate)) this.settings.opened = [...this.settings.opened, candidate.group];
    this.arrange();
    this.pick(this.rows.some((row) => row.candidate === candidate) ? candidate : this.current);
  }

  move(steps) {
    const place = this.place() + steps;
    const isAtAnEnd = steps < 0 ? this.place() === 0 : this.place() >= this.rows.length - 1;
    if (isAtAnEnd && this.turnBatch(Math.sign(steps))) return;
    this.pick(this.rows[Math.min(Math.max(place, 0), this.rows.length - 1)]?.candidate);
  }

  toggleGroup(row = this.rows[this.place()]) {
    if (!row) return;
    const { group } = row.candidate;
    const others = this.settings.opened.filter((each) => each !== group);
    this.settings.opened = row.isOpen ? others : [...others, group];
    this.arrange();
    this.pick(this.rows.find((each) => each.members === row.members)?.candidate ?? this.current);
  }

  toggleGallery() {
    this.settings.isGallery = !this.settings.isGallery;
    this.pick(this.current);
  }

  isUnlabelled(candidate) {
    return !this.book.labels(keyOf(candidate)).length;
  }

  // The current candidate; with `wholeGroup`, also its unlabelled members that pass the filters.
  async label(name, wholeGroup) {
    const labelled = this.current;
    if (!labelled) return;
    const group = wholeGroup ? this.groups.flat().filter((each) => each.group === labelled.group) : [];
    const others = group.filter((each) => (name ? this.isUnlabelled(each) : this.book.mine(keyOf(each))?.label));
    const comment = others.length ? undefined : byId("comment").value.trim();
    const saved = this.book.label([labelled, ...others], name, comment);
    // Past the last row there is no candidate, so that one key too many changes nothing.
    const next = this.rows.slice(this.place() + 1).find((row) => !others.includes(row.candidate));
    this.pick(next?.candidate);
    say("");
    if (await this.attempt("That label was not saved", () => saved.then(() => true))) {
      if (next || !this.turnBatch(1)) this.redraw();
    } else {
      this.pick(labelled);
    }
  }

  // What "Label all shown" would label.
  unlabelledShown() {
    const rows = this.settings.isGallery ? galleryRows(this) : this.rows;
    return rows.flatMap((row) => row.covers).filter((each) => this.isUnlabelled(each));
  }

  async labelAllShown(name) {
    const candidates = this.unlabelledShown();
    if (await this.attempt("Those labels were not saved", () => this.book.label(candidates, name).then(() => true))) {
      say(`Labelled ${counted(candidates.length, "candidate")} as ${name}. Z undoes that.`);
    }
    this.redraw();
  }

  // On a candidate that has no label of yours yet, it is kept with the next.
  async saveComment() {
    const label = this.current && this.book.mine(keyOf(this.current))?.label;
    if (!label) return;
    await this.attempt("That comment was not saved", () => this.book.label([this.current], label, byId("comment").value.trim()));
    this.redraw();
  }

  async undo() {
    const undone = await this.attempt("Nothing was undone", () => this.book.undo());
    if (!undone) return;
    const { keys, overtaken } = undone;
    say(overtaken ? `${counted(overtaken, "label")} changed elsewhere since, and stayed.` : keys.length ? "" : "Nothing to undo.");
    this.redraw();
    const candidate = this.batch.candidates.find((each) => keyOf(each) === keys[0]);
    if (candidate && this.groups.some((members) => members.includes(candidate))) this.reveal(candidate);
  }

  async exportLabels() {
    await this.attempt("Labels from other tabs may be missing", () => this.book.refresh());
    const standing = [...this.book.byKey.keys()].flatMap((key) => this.book.standing(key));
    const events = standing.filter((event) => this.store.isWorthExporting(event));
    const href = URL.createObjectURL(new Blob([labelsCsv(events, this.page.labelsVersion)], { type: "text/csv" }));
    element("a", { href, download: "labels.csv" }).click();
    this.store.noteExport();
    const count = events.filter((event) => event.label).length;
    say(`Wrote ${counted(count, "label")}${count < events.length ? `, and ${events.length - count} taken back` : ""}.`);
    this.draw();
  }

  async importLabels(file) {
    const counts = await this.attempt(`${file.name} was not imported`, async () => {
      const events = eventsInCsv(await file.text(), this.page);
      const bare = events.filter((event) => !event.id);
      const keys = await this.source.find(bare.map((event) => event.path));
      bare.forEach((event, place) => keys[place] && Object.assign(event, { [OUR_ID.test(keys[place]) ? "id" : "path"]: keys[place] }));
      refuseContradictions(events);
      const here = this.page.candidates && new Set(this.page.candidates.map(keyOf));
      const elsewhere = here ? events.filter((event) => !here.has(keyOf(event))).length : keys.filter((key) => !key).length;
      return { ...(await this.book.adopt(events)), elsewhere };
    });
    if (!counts) return;
    const { added, changed, known, clashing, elsewhere } = counts;
    say(`Imported: ${added} added, ${changed} changed, ${known} known already or older.`
      + (elsewhere ? ` ${elsewhere} are not on this page, and are kept for the export.` : "")
      + (clashing ? ` ${clashing} contradict labels here, and neither has a time, so they were not taken.` : ""), clashing > 0);
    this.redraw();
  }

  // The work's result, or else nothing, once the failure has been shown.
  async attempt(failure, work) {
    try {
      return await work();
    } catch (error) {
      return say(`${failure}: ${error.message}.`, true);
    }
  }
}
