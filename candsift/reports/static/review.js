// The page's state, and what each control and key does to it.

const COLUMNS = [
  ["Rank", (each) => each.rank],
  ["Score", (each) => -each.score],
  ["P (ms)", (each) => each.period],
  ["DM", (each) => each.dm],
  ["S/N", (each) => -each.snr],
  ["Group", (each) => each.group],
  ["Notes", (each) => remarks(each) || `~${fileName(each)}`],
  ["Label", (each, labels) => labels.get(keyOf(each)) || "~"],
];

class Review {
  constructor({ candidates, labelsVersion, endings }) {
    for (const each of candidates) each.group ??= `alone ${each.path}`;
    this.candidates = candidates;
    this.labels = new Labels(candidates, labelsVersion, endings, this.say);
    this.scatter = new Scatter(byId("scatter"), candidates, (each) => this.reveal(each), (box) => this.setBox(box));
    this.opened = new Set();
    this.sort = { column: 0, direction: 1 };
    this.rows = [];
    this.connect();
    this.arrange();
  }

  say(text) {
    byId("message").textContent = text;
  }

  place() {
    return this.rows.findIndex((row) => row.candidate === this.current);
  }

  filter() {
    const words = byId("search").value.toLowerCase().split(/\s+/);
    const [verdict, label, least] = ["verdict", "label", "min-score"].map((id) => byId(id).value);
    const [hidesKnown, hidesFlagged] = ["hide-known", "hide-flagged"].map((id) => byId(id).checked);
    return this.candidates.filter((each) => {
      const text = [each.path, each.known_pulsar, each.flags, each.reason].join(" ").toLowerCase();
      return words.every((word) => text.includes(word))
        && (!verdict || each.verdict === verdict)
        && (!label || (this.labels.get(keyOf(each)) || "none") === label)
        && (!least || each.score >= Number(least))
        && !(hidesKnown && each.known_pulsar)
        && !(hidesFlagged && each.flags && each.flags !== "unfamiliar")
        && (!this.box || this.box.has(each));
    });
  }

  // Rebuilds the rows from the filters, the folding and the sort order.
  arrange() {
    const key = (each) => COLUMNS[this.sort.column][1](each, this.labels);
    const order = (a, b) => this.sort.direction * ((key(a) > key(b)) - (key(a) < key(b))) || a.rank - b.rank;
    this.passing = this.filter();
    const groups = new Map();
    for (const each of this.passing) {
      const name = byId("fold").checked ? each.group : each;
      if (!groups.has(name)) groups.set(name, []);
      groups.get(name)[each.group_best ? "unshift" : "push"](each);
    }
    this.rows = [...groups.values()].sort((a, b) => order(a[0], b[0])).flatMap(([best, ...others]) => [
      { candidate: best, others: others.length, isMember: false },
      ...(this.opened.has(best.group) ? others : []).map((candidate) => ({ candidate, others: 0, isMember: true })),
    ]);
    const inGroup = this.rows.find((row) => row.candidate.group === this.current?.group);
    this.pick(this.place() >= 0 ? this.current : (inGroup ?? this.rows[0])?.candidate);
  }

  pick(candidate) {
    this.current = candidate;
    byId("rows").style.height = `${this.rows.length * ROW_HEIGHT}px`;
    scrollListTo(Math.max(this.place(), 0));
    drawList(this);
    (byId("gallery").hidden ? drawDetail : drawGallery)(this);
    this.scatter.draw(this.passing, candidate);
    byId("counts").textContent =
      `${this.passing.length} of ${this.candidates.length} shown, ${this.labels.count()} labelled`;
  }

  // Picks a candidate that may be folded away in its group.
  reveal(candidate) {
    if (!this.rows.some((row) => row.candidate === candidate)) this.opened.add(candidate.group);
    this.current = candidate;
    this.arrange();
  }

  move(steps) {
    this.pick(this.rows[Math.min(Math.max(this.place() + steps, 0), this.rows.length - 1)]?.candidate);
  }

  label(name, wholeGroup) {
    if (!this.current) return;
    const others = wholeGroup ? this.candidates.filter((each) => each.group === this.current.group) : [];
    this.labels.set([...new Set([this.current, ...others])].map((each) => [keyOf(each), name]));
    this.current = this.rows[this.place() + 1]?.candidate ?? this.current;
    this.arrange();
  }

  undo() {
    const key = this.labels.undo();
    const candidate = this.candidates.find((each) => keyOf(each) === key);
    this.arrange();
    if (candidate) this.reveal(candidate);
  }

  toggleGroup(candidate) {
    if (candidate && !this.opened.delete(candidate.group)) this.opened.add(candidate.group);
    this.arrange();
  }

  toggleGallery() {
    const isOn = byId("gallery").hidden;
    [byId("gallery").hidden, byId("detail").hidden] = [!isOn, isOn];
    byId("toggle-gallery").setAttribute("aria-pressed", isOn);
    this.pick(this.current);
  }

  setBox(box) {
    this.box = box;
    byId("clear-box").hidden = !box;
    this.arrange();
  }

  sortBy(column) {
    this.sort = { column, direction: column === this.sort.column ? -this.sort.direction : 1 };
    this.current = undefined;
    this.arrange();
  }

  exportLabels() {
    const href = URL.createObjectURL(new Blob([this.labels.toCsv()], { type: "text/csv" }));
    element("a", { href, download: "labels.csv" }).click();
  }

  async importLabels(input) {
    const [file] = input.files;
    try {
      const { imported, elsewhere } = this.labels.importCsv(await file.text());
      this.say(`Imported ${imported} labels` + (elsewhere ? `; ${elsewhere} are not on this page.` : "."));
    } catch (error) {
      this.say(`${file.name} was not imported: ${error.message}.`);
    }
    input.value = "";
    this.arrange();
  }

  press(event) {
    if (event.target.matches("input[type=search], input[type=number]")) {
      if (event.key === "Enter" || event.key === "Escape") event.target.blur();
      return;
    }
    // Shift turns a digit into a sign that depends on the keyboard.
    const key = event.code.startsWith("Digit") ? event.code.at(-1) : event.key.toLowerCase();
    if (event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z")) return;
    const line = byId("gallery").hidden ? 1 : 6;
    const steps = { arrowright: 1, arrowleft: -1, arrowdown: line, arrowup: -line, pagedown: GALLERY_SIZE, pageup: -GALLERY_SIZE };
    const actions = {
      z: () => this.undo(),
      u: () => this.undo(),
      g: () => this.toggleGallery(),
      e: () => this.toggleGroup(this.current),
      "/": () => byId("search").focus(),
    };
    const chosen = CLASSES.find((each) => each.key === key);
    if (chosen) this.label(chosen.name, event.shiftKey);
    else if (key in steps) this.move(steps[key]);
    else if (key in actions) actions[key]();
    else return;
    event.preventDefault();
  }

  connect() {
    for (const { key, name, text } of CLASSES) {
      const onclick = (event) => this.label(name, event.shiftKey);
      byId("classes").append(element("button", { onclick, title: name }, element("kbd", {}, key.toUpperCase()), ` ${text}`));
      if (name) byId("label").append(element("option", {}, name));
    }
    byId("list-head").append(...COLUMNS.map(([title], i) => element("button", { onclick: () => this.sortBy(i) }, title)));
    for (const control of document.querySelectorAll("header input:not([type=file]), header select")) {
      control.oninput = () => this.arrange();
    }
    byId("list").onscroll = () => drawList(this);
    byId("undo").onclick = () => this.undo();
    byId("toggle-gallery").onclick = () => this.toggleGallery();
    byId("clear-box").onclick = () => this.setBox(null);
    byId("export").onclick = () => this.exportLabels();
    byId("import").onclick = () => byId("import-file").click();
    byId("import-file").onchange = (event) => this.importLabels(event.target);
    addEventListener("keydown", (event) => this.press(event));
    addEventListener("resize", () => this.pick(this.current));
    addEventListener("storage", () => {
      this.labels.reload();
      this.arrange();
    });
  }
}

new Review(JSON.parse(byId("page").textContent));
