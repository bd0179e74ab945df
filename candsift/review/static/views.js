// The list, the detail and the gallery. Text is only ever set as text, never as markup.

const ROW_HEIGHT = 38;
const GALLERY_COLUMNS = 6;
const GALLERY_SIZE = 3 * GALLERY_COLUMNS;
const byId = (id) => document.getElementById(id);
const fileName = (candidate) => candidate.path.split("/").at(-1);
const fixed = (value, places) => (Number.isFinite(value) ? value.toFixed(places).replace(/^-(?=[0.]*$)/, "") : "");
const milliseconds = ({ period }) => fixed(1000 * period, period < 1 ? 3 : 1);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function say(text, isFault = false) {
  Object.assign(byId("message"), { textContent: text, className: isFault ? "fault" : "" });
}

// The first one's label and, unless all of them have that, how many have any.
function labelChip(book, candidates) {
  const labels = candidates.map((each) => book.labels(keyOf(each)).join(" ≠ "));
  const count = labels.filter(Boolean).length;
  const share = labels.every((each) => each === labels[0]) ? "" : count < labels.length ? `${count}/${labels.length}` : "mixed";
  const chip = element("span", {}, labels[0], element("small", {}, share && ` ${share}`));
  chip.dataset.label = labels[0];
  return chip;
}

function remarks(candidate) {
  const { known_pulsar: known, known_harmonic: harmonic, possible, flags, label, label_note: note } = candidate;
  return [
    known && (harmonic === "1/1" ? `known ${known}` : `${known} × ${harmonic}`),
    note?.includes("another detection") && `seen before as ${label}`,
    possible && `possible ${possible}`,
    flags,
  ].filter(Boolean).join(" · ").replaceAll(";", ", ");
}

// Only the rows in view exist, so a long list scrolls as fast as a short one.
function drawList(view) {
  const list = byId("list");
  const first = Math.max(Math.floor(list.scrollTop / ROW_HEIGHT) - 5, 0);
  const visible = view.rows.slice(first, first + Math.ceil(list.clientHeight / ROW_HEIGHT) + 10);
  byId("rows").replaceChildren(...visible.map((row, offset) => {
    const { candidate, members, isOpen, isMember, covers } = row;
    const cell = (text, className = "") => element("span", { className }, text ?? "");
    const group = cell(isMember ? "↳" : members.length > 1 ? `${isOpen ? "−" : "+"}${members.length - 1}` : "", "group");
    if (members.length > 1) {
      group.title = `${counted(members.length, "detection")} of one signal: click to ${isOpen ? "fold" : "open"}`;
      group.onclick = (event) => { event.stopPropagation(); view.toggleGroup(row); };
    }
    const shown = element(
      "div",
      { className: "row", title: candidate.path, onclick: () => view.pick(candidate) },
      cell(candidate.rank),
      cell(fixed(candidate.score, 3), candidate.verdict),
      cell(milliseconds(candidate)),
      cell(fixed(candidate.dm, 1)),
      cell(fixed(candidate.snr, candidate.snr < 100 ? 1 : 0)),
      group,
      cell(candidate.source, "source"),
      labelChip(view.book, covers),
      cell(remarks(candidate) || fileName(candidate), "notes"),
    );
    shown.classList.toggle("current", candidate === view.current);
    shown.classList.toggle("member", isMember);
    shown.style.top = `${(first + offset) * ROW_HEIGHT}px`;
    return shown;
  }));
}

function scrollListTo(view) {
  const list = byId("list");
  const top = view.place() * ROW_HEIGHT;
  byId("rows").style.height = `${view.rows.length * ROW_HEIGHT}px`;
  list.scrollTop = Math.min(Math.max(list.scrollTop, top + 2 * ROW_HEIGHT - list.clientHeight), top);
}

function drawDetail(view) {
  const candidate = view.current;
  const panels = candidate && view.source.panels(candidate, () => candidate === view.current && view.draw());
  [byId("gallery").hidden, byId("detail").hidden] = [true, false];
  byId("panels").hidden = !panels || Boolean(panels.error);
  byId("place").hidden = !candidate;
  const nothing = view.groups.length ? "That is the end of the list." : "No candidate passes the filters.";
  byId("name").textContent = candidate ? fileName(candidate) : nothing;
  for (const id of ["summary", "others"]) byId(id).replaceChildren();
  if (!candidate) return;
  byId("path").textContent = candidate.path;
  byId("show-par").hidden = !panels?.par;
  byId("par").textContent = panels?.par;
  byId("commands").textContent = panels?.refold;
  byId("follow-up").textContent = panels?.followUp;
  const reason = candidate.reason ?? panels?.reason;
  byId("summary").append(
    element("span", { className: candidate.verdict }, `Score ${fixed(candidate.score, 3)}: ${candidate.verdict ?? ""}`),
    reason ? ` (${reason})` : "",
    panels?.error ? `. No panels: the file ${panels.error}.` : "",
    ...view.book.standing(keyOf(candidate)).filter((each) => each.label).map(verdictNote),
  );
  if (panels?.others.length) byId("others").append(...otherDetections(view, panels));
  if (panels && !panels.error) drawPanels(panels);
}

function verdictNote({ label, reviewer, comment, time }) {
  const note = element("span", { title: time }, label, element("small", {}, reviewer && ` by ${reviewer}`, comment && `: ${comment}`));
  note.dataset.label = label;
  return note;
}

function otherDetections(view, { others, otherCount }) {
  const each = others.map((other) => element(
    "span",
    { className: "detection", title: other.path },
    `MJD ${fixed(other.mjd, 2)}, ${milliseconds(other)} ms, S/N ${fixed(other.snr, 1)} `,
    labelChip(view.book, [other]),
  ));
  return [element("span", { className: "hint" }, `${counted(otherCount, "other detection")} of this source:`), ...each];
}

function drawPanels({ header, profile, subints, subbands, dmCurve, periodCurve, growth }) {
  byId("header").replaceChildren(...header.map(
    ([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value)),
  ));
  drawCurve(byId("profile"), profile, "Phase (turns)", "Profile (σ)", { turns: 2 });
  drawImage(byId("subints"), subints, subints.label);
  drawImage(byId("subbands"), subbands, "Frequency (MHz)", "A time series: no sub-bands");
  drawCurve(byId("dm-curve"), dmCurve, "DM (pc/cm³)", dmCurve?.label, { absent: "No DM curve" });
  drawCurve(byId("period-curve"), periodCurve, "Period offset (µs)", "Power / best");
  drawCurve(byId("growth"), growth, subints.label, "Signal share");
}

function galleryPage(view) {
  return Math.floor(Math.max(Math.min(view.place(), view.rows.length - 1), 0) / GALLERY_SIZE);
}

function galleryRows(view) {
  return view.rows.slice(galleryPage(view) * GALLERY_SIZE, (galleryPage(view) + 1) * GALLERY_SIZE);
}

function drawGallery(view) {
  [byId("gallery").hidden, byId("detail").hidden] = [false, true];
  const rows = galleryRows(view);
  const cards = rows.map(({ candidate, covers }) => element(
    "figure",
    {
      className: candidate === view.current ? "card current" : "card",
      title: candidate.path,
      onclick: () => (candidate === view.current ? view.toggleGallery() : view.pick(candidate)),
    },
    element("div", {}, element("span", { className: candidate.verdict }, `#${candidate.rank} `),
      covers.length > 1 ? `+${covers.length - 1} ` : "", labelChip(view.book, covers)),
    element("canvas"),
    element("div", {}, `${fixed(1000 * candidate.period, 1)} ms, DM ${fixed(candidate.dm, 0)}`),
    element("div", { className: "hint" }, remarks(candidate)),
  ));
  byId("cards").replaceChildren(...cards);
  cards.forEach((card, place) => {
    const paint = () => drawThumbnail(card.querySelector("canvas"), view.source.panels(rows[place].candidate));
    if (view.source.panels(rows[place].candidate, () => card.isConnected && paint())) paint();
  });
  byId("pages").children[1].textContent = `Page ${galleryPage(view) + 1} of ${Math.ceil(view.rows.length / GALLERY_SIZE) || 1}`;
}

function drawStatus(view) {
  const { book, batch, settings, page } = view;
  const labels = (page.candidates?.map(keyOf) ?? [...book.byKey.keys()]).map((key) => book.labels(key).length);
  const disputed = labels.filter((count) => count > 1).length;
  const held = page.candidates?.length ?? page.total;
  const shown = batch.passing > batch.size ? batch.passing : view.shown?.length ?? 0;
  byId("counts").textContent = `${shown.toLocaleString("en")} of ${held.toLocaleString("en")} shown, `
    + `${labels.filter(Boolean).length} labelled` + (disputed ? `, ${disputed} disputed` : "")
    + (held < page.total ? ` (the list has ${page.total.toLocaleString("en")})` : "");
  const { text, isSafe } = view.store.status();
  Object.assign(byId("kept"), { textContent: book.pending ? "Saving…" : text, className: isSafe ? "hint" : "unsafe" });
  byId("label-all").options[0].text = `Label all shown (${view.unlabelledShown().length}) as…`;
  byId("toggle-gallery").setAttribute("aria-pressed", settings.isGallery);
  [byId("clear-box").hidden, byId("scatter-hint").hidden] = [!settings.box, Boolean(settings.box)];
  byId("batches").hidden = !(batch.passing > batch.size);
  byId("batches").children[1].textContent = `${batch.start + 1} to ${batch.start + batch.candidates.length} of ${batch.passing}`;
  for (const heading of byId("list-head").children) {
    heading.setAttribute("aria-sort", heading.name !== settings.sort ? "none" : settings.descending ? "descending" : "ascending");
  }
}
