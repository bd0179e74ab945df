// What each control and key does.

// Each heading, the value that it sorts by, and whether the highest comes first.
const HEADINGS = [
  ["Rank", "rank"], ["Score", "score", true], ["P (ms)", "period"], ["DM", "dm"], ["S/N", "snr", true],
  ["Group", "group"], ["Source", "source"], ["Label", "label"],
];
const POLL_MS = 5000;

function connectFilters(view) {
  const controls = [...byId("filters").elements];
  const property = (control) => (control.type === "checkbox" ? "checked" : "value");
  const showSettings = () => controls.forEach((control) => { control[property(control)] = view.settings[control.id]; });
  for (const control of controls) control.oninput = () => view.change({ [control.id]: control[property(control)] });
  byId("filters").onsubmit = (event) => event.preventDefault();
  byId("clear-box").onclick = () => view.change({ box: null });
  byId("list-head").append(...HEADINGS.map(([title, sort, descends = false]) => element("button", {
    name: sort,
    onclick: () => view.change({ sort, descending: sort === view.settings.sort ? !view.settings.descending : descends }),
  }, title)));
  showSettings();
  addEventListener("pageshow", showSettings);
}

function connectLabelling(view) {
  for (const { key, name, text, help } of CLASSES) {
    // A double click's second half would label the next candidate, unseen.
    const onclick = (event) => event.detail < 2 && view.label(name, event.shiftKey);
    const keyCap = () => element("kbd", {}, key.toUpperCase());
    byId("classes").append(element("button", { onclick, title: help }, keyCap(), ` ${text}`));
    byId("class-help").append(element("dt", {}, keyCap(), ` ${text}`), element("dd", {}, help + (name && ` (${name})`)));
    if (name) for (const id of ["label", "label-all"]) byId(id).append(element("option", {}, name));
  }
  byId("label-all").onchange = ({ target }) => {
    if (target.value) view.labelAllShown(target.value);
    target.value = "";
  };
  // A letter typed there would choose a label for all.
  byId("label-all").onkeydown = (event) => event.key.length === 1 && event.key !== " " && event.preventDefault();
  byId("comment").onchange = () => view.saveComment();
  byId("undo").onclick = (event) => event.detail < 2 && view.undo();
  byId("reviewer").value = view.book.reviewer;
  byId("reviewer").onchange = ({ target }) => {
    view.book.reviewer = target.value.trim();
    remembered("localStorage", "candsift.reviewer", view.book.reviewer);
    view.redraw();
  };
}

function connectFiles(view) {
  byId("export").onclick = () => view.exportLabels();
  byId("import").onclick = () => byId("import-file").click();
  byId("import-file").onchange = async ({ target }) => {
    await view.importLabels(target.files[0]);
    target.value = "";
  };
  addEventListener("beforeunload", (event) => {
    if (view.book.pending || !view.store.status().isSafe) event.preventDefault();
  });
  let isStale = false;
  addEventListener("storage", (event) => {
    view.store.reload?.([event.key]);
    // Another tab's import comes as one event for each label.
    if (!isStale) setTimeout(() => { isStale = false; view.book.refresh().then(() => view.redraw()); });
    isStale = true;
  });
  if (!view.page.token) return;
  setInterval(async () => {
    const known = view.store.known;
    await view.attempt("Labels cannot be saved", () => view.book.refresh());
    if (view.store.known > known) view.redraw();
  }, POLL_MS);
}

function connectViews(view) {
  const copy = (id) => view.attempt("Select the text to copy it", async () => {
    await navigator.clipboard.writeText(byId(id).textContent);
    say("Copied.");
  });
  byId("copy-path").onclick = () => copy("path");
  byId("copy-par").onclick = () => copy("par");
  byId("show-par").onclick = () => byId("par-dialog").showModal();
  byId("show-help").onclick = () => byId("help").showModal();
  byId("toggle-gallery").onclick = () => view.toggleGallery();
  byId("list").onscroll = () => drawList(view);
  for (const [button, step] of [["firstElementChild", -1], ["lastElementChild", 1]]) {
    byId("pages")[button].onclick = () => view.move(step * GALLERY_SIZE);
    byId("batches")[button].onclick = () => view.turnBatch(step);
  }
  addEventListener("resize", () => view.draw());
}

function connectKeys(view) {
  // Or Enter and Space would press it again, and a dropdown would keep the keys.
  addEventListener("click", (event) => event.detail && event.target.closest("button, [type=checkbox]")?.blur());
  addEventListener("change", ({ target }) => target.matches("select") && target.blur());
  addEventListener("keydown", (event) => {
    if (document.querySelector("dialog[open]")) return;
    if (event.target.matches("select, input:not([type=checkbox])")) {
      if (event.key === "Escape" || (event.key === "Enter" && event.target.matches("input"))) event.target.blur();
      return;
    }
    // Shift turns a digit into a sign that depends on the keyboard.
    const isDigit = event.code.startsWith("Digit") && event.key !== "/";
    const key = isDigit ? event.code.at(-1) : event.key.toLowerCase();
    if (event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z")) return;
    const line = view.settings.isGallery ? GALLERY_COLUMNS : 1;
    const steps = { arrowright: 1, arrowleft: -1, arrowdown: line, arrowup: -line, pagedown: GALLERY_SIZE, pageup: -GALLERY_SIZE };
    const actions = {
      ...Object.fromEntries(CLASSES.map((each) => [each.key, () => view.label(each.name, event.shiftKey)])),
      z: () => view.undo(),
      u: () => view.undo(),
      g: () => view.toggleGallery(),
      e: () => view.toggleGroup(),
      c: () => byId("comment").focus(),
      "/": () => byId("search").focus(),
      "?": () => byId("help").showModal(),
    };
    if (!(key in steps || Object.hasOwn(actions, key))) return;
    event.preventDefault();
    if (key in steps) view.move(steps[key]);
    else if (!event.repeat) actions[key]();
  });
}

const review = new Review(JSON.parse(byId("page").textContent));
for (const connect of [connectLabelling, connectFilters, connectFiles, connectViews, connectKeys]) connect(review);
review.open();
