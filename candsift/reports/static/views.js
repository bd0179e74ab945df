// The list, the detail and the gallery. Text is only ever set as text, never as markup.

const ROW_HEIGHT = 24;
const GALLERY_SIZE = 18;
const byId = (id) => document.getElementById(id);
const fileName = (candidate) => candidate.path.split("/").at(-1);
const fixed = (value, places) => (Number.isFinite(value) ? value.toFixed(places) : "");
const milliseconds = (candidate) => fixed(candidate.period && 1000 * candidate.period, candidate.period < 1 ? 3 : 1);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function labelChip(label) {
  const chip = element("span", {}, label);
  chip.dataset.label = label;
  return chip;
}

function remarks(candidate) {
  const harmonic = candidate.known_harmonic === "1/1" ? "" : ` × ${candidate.known_harmonic}`;
  const known = candidate.known_pulsar && candidate.known_pulsar + harmonic;
  return [known, candidate.flags].filter(Boolean).join(" · ");
}

// Only the rows in view exist, so a long list scrolls as fast as a short one.
function drawList(view) {
  const list = byId("list");
  byId("rows").style.height = `${view.rows.length * ROW_HEIGHT}px`;
  const first = Math.max(Math.floor(list.scrollTop / ROW_HEIGHT) - 5, 0);
  const visible = view.rows.slice(first, first + Math.ceil(list.clientHeight / ROW_HEIGHT) + 10);
  byId("rows").replaceChildren(...visible.map(({ candidate, others, isMember }, offset) => {
    const sign = view.opened.has(candidate.group) ? "−" : "+";
    const group = element("span", { className: "group" }, others ? `${sign}${others}` : isMember ? "↳" : "");
    if (others) group.onclick = () => view.toggleGroup(candidate);
    const cell = (text, className = "") => element("span", { className }, text);
    const row = element(
      "div",
      { className: "row", title: candidate.path, onclick: () => view.pick(candidate) },
      cell(candidate.rank),
      cell(fixed(candidate.score, 3), candidate.verdict),
      cell(milliseconds(candidate)),
      cell(fixed(candidate.dm, 1)),
      cell(fixed(candidate.snr, candidate.snr < 100 ? 1 : 0)),
      group,
      cell(remarks(candidate) || fileName(candidate)),
      labelChip(view.labels.get(keyOf(candidate))),
    );
    row.classList.toggle("current", candidate === view.current);
    row.classList.toggle("member", isMember);
    row.style.top = `${(first + offset) * ROW_HEIGHT}px`;
    return row;
  }));
}

function scrollListTo(place) {
  const list = byId("list");
  const top = place * ROW_HEIGHT;
  list.scrollTop = Math.min(Math.max(list.scrollTop, top + 2 * ROW_HEIGHT - list.clientHeight), top);
}

function drawDetail(view) {
  const candidate = view.current;
  byId("panels").hidden = !candidate || Boolean(candidate.error);
  byId("name").textContent = candidate ? fileName(candidate) : "No candidate passes the filters.";
  byId("name").title = candidate?.path ?? "";
  byId("summary").replaceChildren();
  if (!candidate) return;
  byId("summary").append(
    element("span", { className: candidate.verdict }, `Score ${fixed(candidate.score, 3)}: ${candidate.verdict}`),
    candidate.reason ? ` (${candidate.reason})` : "",
    candidate.error ? `. No panels: the file ${candidate.error}.` : "",
    labelChip(view.labels.get(keyOf(candidate))),
  );
  if (candidate.error) return;
  byId("header").replaceChildren(...candidate.header.map(
    ([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value)),
  ));
  const { profile, subints, subbands, dmCurve, periodCurve, growth } = candidate;
  drawCurve(byId("profile"), profile, "Phase (turns)", "Profile (σ)", { turns: 2 });
  drawImage(byId("subints"), subints, subints.label);
  drawImage(byId("subbands"), subbands, "Frequency (MHz)", "A time series: no sub-bands");
  drawCurve(byId("dm-curve"), dmCurve, "DM (pc/cm³)", dmCurve?.label, { mark: candidate.dm, absent: "No DM curve" });
  drawCurve(byId("period-curve"), periodCurve, "Period offset (µs)", "Power / best");
  drawCurve(byId("growth"), growth, subints.label, "Signal share");
}

function drawGallery(view) {
  const first = Math.floor(Math.max(view.place(), 0) / GALLERY_SIZE) * GALLERY_SIZE;
  const candidates = view.rows.slice(first, first + GALLERY_SIZE).map((row) => row.candidate);
  const cards = candidates.map((candidate) => element(
    "figure",
    {
      className: candidate === view.current ? "card current" : "card",
      title: candidate.path,
      onclick: () => (candidate === view.current ? view.toggleGallery() : view.pick(candidate)),
    },
    element("div", {}, element("span", { className: candidate.verdict }, `#${candidate.rank} `),
      labelChip(view.labels.get(keyOf(candidate))), ` ${remarks(candidate) || fixed(candidate.score, 3)}`),
    element("canvas"),
    element("div", {}, `${fixed(1000 * candidate.period, 1)} ms, DM ${fixed(candidate.dm, 0)}`),
  ));
  byId("gallery").replaceChildren(...cards);
  cards.forEach((card, place) => drawThumbnail(card.querySelector("canvas"), candidates[place]));
}
