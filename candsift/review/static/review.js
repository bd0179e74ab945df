// Hold the page's state: the rows of the list, the current candidate, and what labelling does to
// both.

// The settings are kept in the browser under these names, so that they outlast a reload.
const DEFAULT_SETTINGS = {
  // Each of these is named after the ID of its control. `fold` is "Collapse groups".
  search: "",
  verdict: "",
  label: "",
  "min-score": "",
  fold: true,
  "hide-known": false,
  "hide-flagged": false,
  // The conditions of the box that was dragged in the scatter plot.
  box: null,
  sort: "rank",
  descending: false,
  isGallery: false,
  // The index at which a served page's batch starts.
  start: 0,
  // The `row` of the current candidate, or "last" while the batch before is being fetched.
  row: null,
  // The numbers of the groups that are open.
  opened: [],
};
const REVIEWER_STORAGE_NAME = "candsift.reviewer";
const ROWS_FETCHED_AHEAD = 4;

// `storage` is "localStorage" or "sessionStorage". A browser may forbid both, and the page works
// without its settings, so these two functions ignore errors.
function readSetting(storage, name) {
  try {
    return JSON.parse(window[storage].getItem(name));
  } catch {
    return null;
  }
}

function writeSetting(storage, name, value) {
  try {
    window[storage].setItem(name, JSON.stringify(value));
  } catch {
    // The setting lasts until the page is closed.
  }
}

// Resolve to the result of `work`. If that fails, show `failure` and the cause, and resolve to
// undefined.
async function attempt(failure, work) {
  try {
    return await work();
  } catch (error) {
    showMessage(`${failure}: ${error.message}.`, { isError: true });
    return undefined;
  }
}

// Resolve to whether a promise was fulfilled. If it was not, show `failure` and the cause.
async function confirmSuccess(failure, promise) {
  return (await attempt(failure, () => promise.then(() => true))) ?? false;
}

class Review {
  // `page` is the data that Python put into the page. Only a served page has a token.
  constructor(page) {
    this.page = page;
    if (page.token) {
      const server = new Server(page.token);
      this.source = new ServerCandidates(server);
      this.store = new ServerStore(page, server);
    } else {
      this.source = new PageCandidates(page);
      this.store = new BrowserStore(page, (text) => showMessage(text, { isError: true }));
    }
    const reviewer = readSetting("localStorage", REVIEWER_STORAGE_NAME) ?? page.reviewer;
    this.book = new LabelBook(this.store, reviewer, page.labelRules.words);
    this.scatter = new Scatter(getElement("scatter"), {
      onPick: (candidate) => this.reveal(candidate),
      onBox: (box) => this.changeSettings({ box }),
    });
    // A page that is written again under the same file name has other rows, so it starts afresh.
    const firstId = page.candidates?.[0]?.id;
    this.settingsName = `candsift.place.${location.pathname}.${page.total}.${firstId}`;
    this.settings = { ...DEFAULT_SETTINGS, ...readSetting("sessionStorage", this.settingsName) };
    this.batch = { candidates: [], start: 0 };
    this.groups = [];
    this.rows = [];
    // Every candidate that the rows cover. It is null until the first batch has been loaded.
    this.shown = null;
    this.current = undefined;
  }

  async open() {
    await attempt("The labels could not be read", () => this.book.refresh());
    await this.loadBatch();
  }

  // Change the filters or the order, and go back to the top of the list.
  changeSettings(changes) {
    Object.assign(this.settings, changes, { start: 0, row: null });
    this.query = null;
    return this.loadBatch();
  }

  async loadBatch() {
    this.query ??= makeQuery(this.settings, this.book);
    const { query } = this;
    const batch = await attempt(
      "The list could not be fetched", () => this.source.getBatch(query, this.settings.start));
    // The filters may have changed again while the server was answering.
    if (!batch || query !== this.query) return;
    this.batch = batch;
    this.groups = findGroups(batch.candidates, query, this.page.searchedColumns);
    this.scatter.fitAxes(batch.candidates);
    this.updateRows();
    this.pick(this.findRememberedRow()?.candidate);
  }

  findRememberedRow() {
    if (this.settings.row === "last") return this.rows.at(-1);
    return this.rows.find((row) => row.candidate.row === this.settings.row) ?? this.rows[0];
  }

  // Load the next batch (`direction` 1) or the one before (-1). Return whether there is one.
  changeBatch(direction) {
    if (!this.page.token) return false;
    const start = this.batch.start + direction * this.batch.size;
    const isInTheList = start >= 0 && start < this.batch.passing;
    if (!isInTheList) return false;
    Object.assign(this.settings, { start, row: direction < 0 ? "last" : null });
    this.loadBatch();
    return true;
  }

  updateRows() {
    this.rows = listRows(this.groups, this.settings, this.book);
    this.shown = this.rows.flatMap((row) => row.covers);
  }

  hasRow(candidate) {
    return this.rows.some((row) => row.candidate === candidate);
  }

  // Return the index of the current candidate's row, or the number of rows if there is none.
  getCurrentIndex() {
    const index = this.rows.findIndex((row) => row.candidate === this.current);
    return index < 0 ? this.rows.length : index;
  }

  getOwnEvent(candidate) {
    return candidate ? this.book.getOwnEvent(getKey(candidate)) : undefined;
  }

  isUnlabelled(candidate) {
    return this.book.listLabels(getKey(candidate)).length === 0;
  }

  // Make a candidate the current one. With none, the page shows that the list has ended.
  pick(candidate) {
    if (candidate !== this.current) {
      getElement("comment").value = this.getOwnEvent(candidate)?.comment ?? "";
    }
    this.current = candidate;
    this.settings.row = candidate?.row ?? null;
    writeSetting("sessionStorage", this.settingsName, this.settings);
    scrollToCurrentRow(this);
    this.draw();
    const next = this.getCurrentIndex() + 1;
    for (const row of this.rows.slice(next, next + ROWS_FETCHED_AHEAD)) {
      this.source.getPanels(row.candidate);
    }
  }

  draw() {
    drawList(this);
    if (this.settings.isGallery) drawGallery(this);
    else drawDetail(this);
    this.scatter.draw(this.shown ?? [], this.current);
    drawStatus(this);
  }

  // Draw the page after labels have changed. If the label filter now drops the current row, the
  // next row that is left becomes current.
  showChangedLabels() {
    const fromCurrent = this.rows.slice(this.getCurrentIndex()).map((row) => row.candidate);
    this.updateRows();
    const listed = new Set(this.rows.map((row) => row.candidate));
    this.pick(fromCurrent.find((candidate) => listed.has(candidate)));
  }

  // Pick a candidate, and open its group if it is hidden in one.
  reveal(candidate) {
    if (!this.hasRow(candidate)) this.settings.opened = [...this.settings.opened, candidate.group];
    this.updateRows();
    this.pick(this.hasRow(candidate) ? candidate : this.current);
  }

  // Move down the list by this many rows, or up if it is negative.
  move(rowCount) {
    const index = this.getCurrentIndex();
    const lastIndex = this.rows.length - 1;
    const isAtTheEnd = rowCount < 0 ? index === 0 : index >= lastIndex;
    if (isAtTheEnd && this.changeBatch(Math.sign(rowCount))) return;
    this.pick(this.rows[Math.min(Math.max(index + rowCount, 0), lastIndex)]?.candidate);
  }

  toggleGroup(row = this.rows[this.getCurrentIndex()]) {
    if (!row) return;
    const { group } = row.candidate;
    const otherGroups = this.settings.opened.filter((opened) => opened !== group);
    this.settings.opened = row.isOpen ? otherGroups : [...otherGroups, group];
    this.updateRows();
    this.pick(this.rows.find((other) => other.members === row.members)?.candidate ?? this.current);
  }

  toggleGallery() {
    this.settings.isGallery = !this.settings.isGallery;
    this.pick(this.current);
  }

  // Label the current candidate, and move on. An empty label takes the reviewer's label back.
  async labelCurrent(label, { withGroup }) {
    const candidate = this.current;
    if (!candidate) return;
    const members = withGroup ? this.listMembersToLabel(candidate, label) : [];
    const comment = members.length ? undefined : getElement("comment").value.trim();
    const saving = this.book.label([candidate, ...members], label, comment);
    // After the last row no candidate is current, so that one key too many changes nothing.
    const laterRows = this.rows.slice(this.getCurrentIndex() + 1);
    const next = laterRows.find((row) => !members.includes(row.candidate));
    this.pick(next?.candidate);
    showMessage("");
    if (!(await confirmSuccess("That label was not saved", saving))) {
      this.pick(candidate);
      return;
    }
    if (!next && this.changeBatch(1)) return;
    this.showChangedLabels();
  }

  // Return the members of a candidate's group that pass the filters and have no label. If `label`
  // is empty, return those that have this reviewer's label instead.
  listMembersToLabel(candidate, label) {
    const members = this.groups.flat().filter((member) => member.group === candidate.group);
    if (label) return members.filter((member) => this.isUnlabelled(member));
    return members.filter((member) => this.getOwnEvent(member)?.label);
  }

  // Return the candidates that "Label all shown" would label.
  listUnlabelledShown() {
    const rows = this.settings.isGallery ? listGalleryRows(this) : this.rows;
    return rows.flatMap((row) => row.covers).filter((candidate) => this.isUnlabelled(candidate));
  }

  async labelAllShown(label) {
    const candidates = this.listUnlabelledShown();
    if (await confirmSuccess("Those labels were not saved", this.book.label(candidates, label))) {
      const count = formatCount(candidates.length, "candidate");
      showMessage(`Labelled ${count} as ${label}. Z undoes that.`);
    }
    this.showChangedLabels();
  }

  // If this reviewer has not labelled the candidate yet, the comment is saved with their label.
  async saveComment() {
    const label = this.getOwnEvent(this.current)?.label;
    if (!label) return;
    const comment = getElement("comment").value.trim();
    await attempt(
      "That comment was not saved", () => this.book.label([this.current], label, comment));
    this.showChangedLabels();
  }

  async undo() {
    const undone = await attempt("Nothing was undone", () => this.book.undo());
    if (!undone) return;
    const { keys, changedElsewhere } = undone;
    if (changedElsewhere) {
      const count = formatCount(changedElsewhere, "label");
      showMessage(`${count} had been changed elsewhere, and could not be undone.`);
    } else {
      showMessage(keys.length ? "" : "Nothing to undo.");
    }
    this.showChangedLabels();
    const candidate = this.batch.candidates.find((each) => getKey(each) === keys[0]);
    if (this.groups.some((members) => members.includes(candidate))) this.reveal(candidate);
  }

  async exportLabels() {
    await attempt("Labels from other tabs may be missing", () => this.book.refresh());
    const events = this.book.listAllCurrentEvents().filter(
      (event) => this.store.isWorthExporting(event));
    const file = new Blob([formatLabelFile(events, this.page.labelRules)], { type: "text/csv" });
    makeElement("a", { href: URL.createObjectURL(file), download: "labels.csv" }).click();
    this.store.markAllExported();
    const labelCount = events.filter((event) => event.label).length;
    const clearedCount = events.length - labelCount;
    const cleared = clearedCount ? `, and ${clearedCount} taken back` : "";
    showMessage(`Wrote ${formatCount(labelCount, "label")}${cleared}.`);
    this.draw();
  }

  async importLabels(file) {
    const counts = await attempt(`${file.name} was not imported`, async () => {
      const bytes = await file.arrayBuffer();
      const { events, elsewhere, otherNight } = await this.source.readImport(bytes);
      return { ...(await this.book.importEvents(events)), elsewhere, otherNight };
    });
    if (!counts) return;
    showMessage(describeImport(counts), { isError: counts.contradictory > 0 });
    this.showChangedLabels();
  }
}

function describeImport({ added, changed, known, contradictory, elsewhere, otherNight }) {
  let text = `Imported: ${added} added, ${changed} changed, ${known} known already or older.`;
  if (elsewhere) text += ` ${elsewhere} match no candidate here, and are kept for the export.`;
  if (otherNight) text += ` ${otherNight} were left out, because their utc is of another night.`;
  if (contradictory) {
    text += ` ${contradictory} were left out, because they contradict labels here`
      + " and no time says which is later.";
  }
  return text;
}
