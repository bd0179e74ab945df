// Connect each control and key to what it does, and start the page.

const HEADINGS = [
  { title: "Rank", sort: "rank" },
  { title: "Score", sort: "score", isHighestFirst: true },
  { title: "P (ms)", sort: "period" },
  { title: "DM", sort: "dm" },
  { title: "S/N", sort: "snr", isHighestFirst: true },
  { title: "Group", sort: "group" },
  { title: "Source", sort: "source" },
  { title: "Label", sort: "label" },
];
const POLL_INTERVAL_MS = 5000;

// The second click of a double click would label the next candidate before it has been seen.
function isRepeatedClick(event) {
  return event.detail > 1;
}

function connectFilters(review) {
  const controls = [...getElement("filters").elements];
  const getProperty = (control) => (control.type === "checkbox" ? "checked" : "value");
  const showSettings = () => {
    for (const control of controls) control[getProperty(control)] = review.settings[control.id];
  };
  for (const control of controls) {
    control.oninput = () => review.changeSettings({ [control.id]: control[getProperty(control)] });
  }
  getElement("filters").onsubmit = (event) => event.preventDefault();
  getElement("clear-box").onclick = () => review.changeSettings({ box: null });
  showSettings();
  // A browser may reset the form when the user comes back to the page.
  addEventListener("pageshow", showSettings);
}

function connectHeadings(review) {
  for (const { title, sort, isHighestFirst = false } of HEADINGS) {
    const onclick = () => {
      const isSortedByIt = sort === review.settings.sort;
      const descending = isSortedByIt ? !review.settings.descending : isHighestFirst;
      review.changeSettings({ sort, descending });
    };
    getElement("list-head").append(makeElement("button", { name: sort, onclick }, title));
  }
}

function connectLabelButtons(review) {
  for (const { key, name, text, help } of review.page.labelRules.classes) {
    const onclick = (event) => {
      if (!isRepeatedClick(event)) review.labelCurrent(name, { withGroup: event.shiftKey });
    };
    const makeCaption = () => [makeElement("kbd", {}, key.toUpperCase()), ` ${text}`];
    getElement("classes").append(makeElement("button", { onclick, title: help }, ...makeCaption()));
    getElement("class-help").append(
      makeElement("dt", {}, ...makeCaption()),
      makeElement("dd", {}, name ? `${help} (${name})` : help),
    );
    if (name) {
      getElement("label").append(makeElement("option", {}, name));
      getElement("label-all").append(makeElement("option", {}, name));
    }
  }
}

function connectLabelling(review) {
  const labelAll = getElement("label-all");
  labelAll.onchange = () => {
    if (labelAll.value) review.labelAllShown(labelAll.value);
    labelAll.value = "";
  };
  // A letter typed in this menu would choose a label for all the candidates.
  labelAll.onkeydown = (event) => {
    if (event.key.length === 1 && event.key !== " ") event.preventDefault();
  };
  getElement("comment").onchange = () => review.saveComment();
  getElement("undo").onclick = (event) => {
    if (!isRepeatedClick(event)) review.undo();
  };
  const reviewer = getElement("reviewer");
  reviewer.value = review.book.reviewer;
  reviewer.onchange = () => {
    review.book.reviewer = reviewer.value.trim();
    writeSetting("localStorage", REVIEWER_STORAGE_NAME, review.book.reviewer);
    review.showChangedLabels();
  };
}

function connectFiles(review) {
  const filePicker = getElement("import-file");
  getElement("export").onclick = () => review.exportLabels();
  getElement("import").onclick = () => filePicker.click();
  filePicker.onchange = async () => {
    await review.importLabels(filePicker.files[0]);
    // Otherwise, choosing the same file again would not count as a change.
    filePicker.value = "";
  };
  addEventListener("beforeunload", (event) => {
    if (review.book.pending || !review.store.getStatus().isSafe) event.preventDefault();
  });
}

// Show the labels that other offline pages put into the browser's storage.
function watchStorage(review) {
  let isRefreshPlanned = false;
  addEventListener("storage", (event) => {
    review.store.readEntries([event.key]);
    // Another tab's import arrives as one event for each label, and one refresh does for them all.
    if (isRefreshPlanned) return;
    isRefreshPlanned = true;
    setTimeout(async () => {
      isRefreshPlanned = false;
      await review.book.refresh();
      review.showChangedLabels();
    });
  });
}

// Show the labels that other tabs send to the server.
function watchServer(review) {
  setInterval(async () => {
    const countBefore = review.store.knownCount;
    await attempt("Labels cannot be saved", () => review.book.refresh());
    if (review.store.knownCount > countBefore) review.showChangedLabels();
  }, POLL_INTERVAL_MS);
}

function copyText(id) {
  attempt("Select the text to copy it", async () => {
    await navigator.clipboard.writeText(getElement(id).textContent);
    showMessage("Copied.");
  });
}

function connectViews(review) {
  getElement("copy-path").onclick = () => copyText("path");
  getElement("copy-par").onclick = () => copyText("par");
  getElement("show-par").onclick = () => getElement("par-dialog").showModal();
  getElement("show-help").onclick = () => getElement("help").showModal();
  getElement("toggle-gallery").onclick = () => review.toggleGallery();
  getElement("list").onscroll = () => drawList(review);
  getElement("previous-page").onclick = () => review.move(-GALLERY_SIZE);
  getElement("next-page").onclick = () => review.move(GALLERY_SIZE);
  getElement("earlier-batch").onclick = () => review.changeBatch(-1);
  getElement("later-batch").onclick = () => review.changeBatch(1);
  addEventListener("resize", () => review.draw());
}

// Take the focus from a control once it has been used. Otherwise Enter and Space would press a
// button again, and a menu would keep the keys that are meant for labelling.
function releaseFocusAfterUse() {
  addEventListener("click", (event) => {
    const isByMouse = event.detail > 0;
    if (isByMouse) event.target.closest("button, [type=checkbox]")?.blur();
  });
  addEventListener("change", (event) => {
    if (event.target.matches("select")) event.target.blur();
  });
}

// Return a key's name in lower case. Shift turns a digit into a sign that depends on the keyboard,
// so digits are known by their position. On some keyboards, "/" is on a digit's key.
function getKeyName(event) {
  const isDigit = event.code.startsWith("Digit") && event.key !== "/";
  return isDigit ? event.code.at(-1) : event.key.toLowerCase();
}

// Return the number of rows by which a key moves, or undefined if it does something else.
function getRowsToMove(key, isGallery) {
  const rowsPerLine = isGallery ? GALLERY_COLUMNS : 1;
  const rowsByKey = {
    arrowright: 1,
    arrowleft: -1,
    arrowdown: rowsPerLine,
    arrowup: -rowsPerLine,
    pagedown: GALLERY_SIZE,
    pageup: -GALLERY_SIZE,
  };
  return rowsByKey[key];
}

function connectKeys(review) {
  const actions = {
    z: () => review.undo(),
    u: () => review.undo(),
    g: () => review.toggleGallery(),
    e: () => review.toggleGroup(),
    c: () => getElement("comment").focus(),
    "/": () => getElement("search").focus(),
    "?": () => getElement("help").showModal(),
  };
  for (const { key, name } of review.page.labelRules.classes) {
    actions[key] = (event) => review.labelCurrent(name, { withGroup: event.shiftKey });
  }
  addEventListener("keydown", (event) => {
    if (document.querySelector("dialog[open]")) return;
    if (event.target.matches("select, input:not([type=checkbox])")) {
      const endsTyping = event.key === "Enter" && event.target.matches("input");
      if (endsTyping || event.key === "Escape") event.target.blur();
      return;
    }
    const key = getKeyName(event);
    // The browser keeps all its own shortcuts but Ctrl-Z.
    if (event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z")) return;
    const rowCount = getRowsToMove(key, review.settings.isGallery);
    if (rowCount) {
      event.preventDefault();
      review.move(rowCount);
    } else if (Object.hasOwn(actions, key)) {
      event.preventDefault();
      // A key that is held down must not label one candidate after another.
      if (!event.repeat) actions[key](event);
    }
  });
}

const review = new Review(JSON.parse(getElement("page").textContent));
// The label filter needs its options before its setting can be shown.
connectLabelButtons(review);
connectFilters(review);
connectHeadings(review);
connectLabelling(review);
connectFiles(review);
connectViews(review);
connectKeys(review);
releaseFocusAfterUse();
if (review.page.token) watchServer(review);
else watchStorage(review);
review.open();
