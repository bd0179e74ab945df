// Draw the list, the current candidate's details, the gallery and the footer.
// Text is only ever set as text, never as markup, because a file name or a comment may hold HTML.

// These three must agree with review.css.
const ROW_HEIGHT_PX = 38;
const GALLERY_COLUMNS = 6;
const GALLERY_LINES = 3;
const GALLERY_SIZE = GALLERY_LINES * GALLERY_COLUMNS;
// This many rows are drawn beyond each edge of the list, so that scrolling shows no gap.
const SPARE_ROWS = 5;
const MS_PER_SECOND = 1000;
const MINUS_BEFORE_ZERO = /^-(?=[0.]*$)/;

function getElement(id) {
  return document.getElementById(id);
}

function makeElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function makeSpan(text, className = "") {
  return makeElement("span", { className }, text ?? "");
}

function showMessage(text, { isError = false } = {}) {
  getElement("message").textContent = text;
  getElement("message").className = isError ? "error" : "";
}

function getFileName(path) {
  return path.split("/").at(-1);
}

// Return a number with this many decimals, never as "-0.0". A missing number gives "".
function formatNumber(value, decimals) {
  return Number.isFinite(value) ? value.toFixed(decimals).replace(MINUS_BEFORE_ZERO, "") : "";
}

function formatPeriodMs(periodS) {
  return formatNumber(MS_PER_SECOND * periodS, periodS < 1 ? 3 : 1);
}

function formatCount(count, noun) {
  return `${count.toLocaleString("en")} ${count === 1 ? noun : `${noun}s`}`;
}

// Return an element that shows the first candidate's label. If the others' labels differ from it,
// it also says how many have a label, or "mixed" if all do.
function makeLabelBadge(book, candidates) {
  const labels = candidates.map((candidate) => book.listLabels(getKey(candidate)).join(" ≠ "));
  const [firstLabel] = labels;
  let note = "";
  if (labels.some((label) => label !== firstLabel)) {
    const labelledCount = labels.filter(Boolean).length;
    note = labelledCount < labels.length ? ` ${labelledCount}/${labels.length}` : " mixed";
  }
  const badge = makeElement("span", {}, firstLabel, makeElement("small", {}, note));
  badge.dataset.label = firstLabel;
  return badge;
}

// Return one line on a candidate's known pulsar, its source's earlier label and its flags.
function formatRemarks(candidate) {
  const { known_pulsar: pulsar, known_harmonic: harmonic } = candidate;
  const remarks = [];
  if (pulsar) remarks.push(harmonic === "1/1" ? `known ${pulsar}` : `${pulsar} × ${harmonic}`);
  if (candidate.label_note?.includes("another detection")) {
    remarks.push(`seen before as ${candidate.label}`);
  }
  if (candidate.possible) remarks.push(`possible ${candidate.possible}`);
  if (candidate.flags) remarks.push(candidate.flags);
  return remarks.join(" · ").replaceAll(";", ", ");
}

// Only the rows in view are drawn, so that a long list scrolls as fast as a short one.
function drawList(review) {
  const list = getElement("list");
  const firstIndex = Math.max(Math.floor(list.scrollTop / ROW_HEIGHT_PX) - SPARE_ROWS, 0);
  const count = Math.ceil(list.clientHeight / ROW_HEIGHT_PX) + 2 * SPARE_ROWS;
  const rows = review.rows.slice(firstIndex, firstIndex + count);
  const elements = rows.map((row, offset) => makeListRow(review, row, firstIndex + offset));
  getElement("rows").replaceChildren(...elements);
}

function makeListRow(review, row, index) {
  const { candidate } = row;
  const element = makeElement(
    "div",
    { className: "row", title: candidate.path, onclick: () => review.pick(candidate) },
    makeSpan(candidate.rank),
    makeSpan(formatNumber(candidate.score, 3), candidate.verdict),
    makeSpan(formatPeriodMs(candidate.period)),
    makeSpan(formatNumber(candidate.dm, 1)),
    makeSpan(formatNumber(candidate.snr, candidate.snr < 100 ? 1 : 0)),
    makeGroupCell(review, row),
    makeSpan(candidate.source, "source"),
    makeLabelBadge(review.book, row.covers),
    makeSpan(formatRemarks(candidate) || getFileName(candidate.path), "notes"),
  );
  element.classList.toggle("current", candidate === review.current);
  element.classList.toggle("member", row.isMember);
  element.style.top = `${index * ROW_HEIGHT_PX}px`;
  return element;
}

// Return the cell that opens and collapses a group, such as "+3".
function makeGroupCell(review, row) {
  const { members, isOpen, isMember } = row;
  if (members.length === 1) return makeSpan("", "group");
  const sign = isOpen ? "−" : "+";
  const cell = makeSpan(isMember ? "↳" : `${sign}${members.length - 1}`, "group");
  const action = isOpen ? "collapse" : "open";
  cell.title = `${formatCount(members.length, "detection")} of one signal: click to ${action}`;
  cell.onclick = (event) => {
    event.stopPropagation();
    review.toggleGroup(row);
  };
  return cell;
}

// Scroll no further than is needed to show the current row and the one after it.
function scrollToCurrentRow(review) {
  const list = getElement("list");
  getElement("rows").style.height = `${review.rows.length * ROW_HEIGHT_PX}px`;
  const mostScrollPx = review.getCurrentIndex() * ROW_HEIGHT_PX;
  const leastScrollPx = mostScrollPx + 2 * ROW_HEIGHT_PX - list.clientHeight;
  list.scrollTop = Math.min(Math.max(list.scrollTop, leastScrollPx), mostScrollPx);
}

function drawDetail(review) {
  const candidate = review.current;
  getElement("gallery").hidden = true;
  getElement("detail").hidden = false;
  getElement("file").hidden = !candidate;
  getElement("summary").replaceChildren();
  getElement("others").replaceChildren();
  if (!candidate) {
    getElement("panels").hidden = true;
    getElement("name").textContent =
      review.groups.length ? "That is the end of the list." : "No candidate passes the filters.";
    return;
  }
  // A served page has no panels at first, and draws again when they arrive.
  const panels = review.source.getPanels(candidate, () => {
    if (candidate === review.current) review.draw();
  });
  const hasPlots = Boolean(panels) && !panels.error;
  getElement("panels").hidden = !hasPlots;
  getElement("name").textContent = getFileName(candidate.path);
  getElement("path").textContent = candidate.path;
  getElement("show-par").hidden = !panels?.par;
  getElement("par").textContent = panels?.par;
  getElement("commands").textContent = panels?.refold;
  getElement("follow-up").textContent = panels?.followUp;
  drawSummary(review.book, candidate, panels);
  if (panels?.others.length) drawOtherDetections(review.book, panels);
  if (hasPlots) drawPanels(panels);
}

function drawSummary(book, candidate, panels) {
  const summary = getElement("summary");
  const score = formatNumber(candidate.score, 3);
  summary.append(makeSpan(`Score ${score}: ${candidate.verdict ?? ""}`, candidate.verdict));
  const reason = candidate.reason ?? panels?.reason;
  if (reason) summary.append(` (${reason})`);
  if (panels?.error) summary.append(`. No panels: the file ${panels.error}.`);
  for (const event of book.listCurrentEvents(getKey(candidate))) {
    if (event.label) summary.append(makeLabelNote(event));
  }
}

function makeLabelNote({ label, reviewer, comment, time }) {
  const details = makeElement("small");
  if (reviewer) details.append(` by ${reviewer}`);
  if (comment) details.append(`: ${comment}`);
  const note = makeElement("span", { title: time }, label, details);
  note.dataset.label = label;
  return note;
}

function drawOtherDetections(book, { others, otherCount }) {
  const heading = `${formatCount(otherCount, "other detection")} of this source:`;
  getElement("others").append(makeSpan(heading, "hint"));
  for (const other of others) {
    const text = `MJD ${formatNumber(other.mjd, 2)}, ${formatPeriodMs(other.period)} ms, `
      + `S/N ${formatNumber(other.snr, 1)} `;
    const properties = { className: "detection", title: other.path };
    const badge = makeLabelBadge(book, [other]);
    getElement("others").append(makeElement("span", properties, text, badge));
  }
}

function drawPanels({ header, profile, subints, subbands, dmCurve, periodCurve, growth }) {
  const facts = header.map(([name, value]) =>
    makeElement("div", {}, makeElement("dt", {}, name), makeElement("dd", {}, value)));
  getElement("header").replaceChildren(...facts);
  drawCurve(getElement("profile"), profile, {
    xLabel: "Phase (turns)",
    yLabel: "Profile (σ)",
    turns: TURNS_SHOWN,
  });
  drawImage(getElement("subints"), subints, { yLabel: subints.label });
  drawImage(getElement("subbands"), subbands, {
    yLabel: "Frequency (MHz)",
    ifAbsent: "A time series has no sub-bands",
  });
  drawCurve(getElement("dm-curve"), dmCurve, {
    xLabel: "DM (pc/cm³)",
    yLabel: dmCurve?.label,
    ifAbsent: "No DM curve",
  });
  drawCurve(getElement("period-curve"), periodCurve, {
    xLabel: "Period offset (µs)",
    yLabel: "Relative power",
  });
  drawCurve(getElement("growth"), growth, { xLabel: subints.label, yLabel: "Signal fraction" });
}

// Return the index of the gallery page that has the current candidate.
function getGalleryPage(review) {
  const index = Math.max(Math.min(review.getCurrentIndex(), review.rows.length - 1), 0);
  return Math.floor(index / GALLERY_SIZE);
}

function listGalleryRows(review) {
  const firstIndex = getGalleryPage(review) * GALLERY_SIZE;
  return review.rows.slice(firstIndex, firstIndex + GALLERY_SIZE);
}

function drawGallery(review) {
  getElement("gallery").hidden = false;
  getElement("detail").hidden = true;
  const rows = listGalleryRows(review);
  const cards = rows.map((row) => makeCard(review, row));
  // A canvas has no size until it is in the page, so the cards are added before they are drawn.
  getElement("cards").replaceChildren(...cards);
  cards.forEach((card, index) => drawCard(review, card, rows[index].candidate));
  const pageCount = Math.max(Math.ceil(review.rows.length / GALLERY_SIZE), 1);
  getElement("page-number").textContent = `Page ${getGalleryPage(review) + 1} of ${pageCount}`;
}

function makeCard(review, { candidate, covers }) {
  const isCurrent = candidate === review.current;
  const title = makeElement("div", {}, makeSpan(`#${candidate.rank} `, candidate.verdict));
  if (covers.length > 1) title.append(`+${covers.length - 1} `);
  title.append(makeLabelBadge(review.book, covers));
  const periodMs = formatNumber(MS_PER_SECOND * candidate.period, 1);
  return makeElement(
    "figure",
    {
      className: isCurrent ? "card current" : "card",
      title: candidate.path,
      onclick: () => (isCurrent ? review.toggleGallery() : review.pick(candidate)),
    },
    title,
    makeElement("canvas"),
    makeElement("div", {}, `${periodMs} ms, DM ${formatNumber(candidate.dm, 0)}`),
    makeElement("div", { className: "hint" }, formatRemarks(candidate)),
  );
}

// Draw a card's thumbnail now, or when its panels arrive if the card is still in the page.
function drawCard(review, card, candidate) {
  if (!card.isConnected) return;
  const panels = review.source.getPanels(candidate, () => drawCard(review, card, candidate));
  if (panels) drawThumbnail(card.querySelector("canvas"), panels);
}

// Update the counts, and every control whose look depends on the page's state.
function drawStatus(review) {
  const { batch, settings } = review;
  getElement("counts").textContent = formatCounts(review);
  const status = review.store.getStatus();
  getElement("kept").textContent = review.book.pending ? "Saving…" : status.text;
  getElement("kept").className = status.isSafe ? "hint" : "unsafe";
  const unlabelledCount = review.listUnlabelledShown().length;
  getElement("label-all").options[0].text = `Label all shown (${unlabelledCount}) as…`;
  getElement("toggle-gallery").setAttribute("aria-pressed", settings.isGallery);
  getElement("clear-box").hidden = !settings.box;
  getElement("scatter-hint").hidden = Boolean(settings.box);
  getElement("batches").hidden = !hasSeveralBatches(batch);
  getElement("batch-range").textContent =
    `${batch.start + 1} to ${batch.start + batch.candidates.length} of ${batch.passing}`;
  const direction = settings.descending ? "descending" : "ascending";
  for (const heading of getElement("list-head").children) {
    heading.setAttribute("aria-sort", heading.name === settings.sort ? direction : "none");
  }
}

function hasSeveralBatches(batch) {
  return batch.passing > batch.size;
}

// Return a text such as "40 of 1,000 shown, 12 labelled, 1 disputed (the list has 5,000)".
function formatCounts({ book, batch, page, shown }) {
  // An offline page counts the labels of its own candidates. A served one counts the whole file's.
  const keys = page.candidates?.map(getKey) ?? book.listKeys();
  const labelCounts = keys.map((key) => book.listLabels(key).length);
  const labelledCount = labelCounts.filter((count) => count > 0).length;
  const disputedCount = labelCounts.filter((count) => count > 1).length;
  const heldCount = page.candidates?.length ?? page.total;
  const shownCount = hasSeveralBatches(batch) ? batch.passing : (shown?.length ?? 0);
  let text = `${shownCount.toLocaleString("en")} of ${heldCount.toLocaleString("en")} shown`;
  text += `, ${labelledCount} labelled`;
  if (disputedCount) text += `, ${disputedCount} disputed`;
  if (heldCount < page.total) text += ` (the list has ${page.total.toLocaleString("en")})`;
  return text;
}
