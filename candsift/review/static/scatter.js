// Plot period against DM, on logarithmic axes. A click picks a candidate, and dragging a box
// filters the list.

// A DM below this is drawn at it, because 0 has no place on a logarithmic axis.
const LOWEST_DM = 0.1;
const AXIS_MARGIN_DECADES = 0.35;
const TICK_POWERS = { lowest: -4, highest: 8 };
// A shorter drag counts as a click, which picks the nearest point within reach.
const SHORTEST_DRAG_PX = 6;
const CLICK_REACH_PX = 12;
// A point's radius grows with the logarithm of its S/N, from the least S/N up.
const POINT = { leastSnr: 5, baseRadiusPx: 1, pxPerDecade: 1.5, mostRadiusPx: 5, ringGapPx: 3 };
const LEGEND_SPACING_PX = 52;
// Later kinds are drawn over earlier ones. `opacity` is in hexadecimal.
const POINT_KINDS = [
  { name: "other", colour: "#9aa0aa", opacity: "b0" },
  { name: "known", colour: "#2563eb", opacity: "c0" },
  { name: "pulsar", colour: "#15803d", opacity: "d0" },
];

function getLogPeriodMs(candidate) {
  return Math.log10(MS_PER_SECOND * candidate.period);
}

function getLogDm(candidate) {
  return Math.log10(Math.max(candidate.dm, LOWEST_DM));
}

function getPointKind(candidate) {
  if (candidate.known_pulsar) return "known";
  return candidate.verdict === "pulsar" ? "pulsar" : "other";
}

// Return the range of an axis that shows all these logarithms.
function findAxisRange(logarithms) {
  const sorted = logarithms.filter(Number.isFinite).sort((a, b) => a - b);
  return [(sorted[0] ?? 0) - AXIS_MARGIN_DECADES, (sorted.at(-1) ?? 1) + AXIS_MARGIN_DECADES];
}

// Return a tick at each power of ten. An axis of under two decades also has them at 2 and 5.
function makeLogTicks([low, high]) {
  const factors = high - low < 2 ? [1, 2, 5] : [1];
  const ticks = [];
  for (let power = TICK_POWERS.lowest; power <= TICK_POWERS.highest; power++) {
    for (const factor of factors) {
      const number = Number(`${factor}e${power}`);
      ticks.push({ value: Math.log10(number), text: String(number) });
    }
  }
  return ticks.filter(({ value }) => value >= low && value <= high);
}

// Return the value that is this fraction of the way along a logarithmic axis.
function toAxisValue(fraction, [low, high]) {
  return 10 ** (low + fraction * (high - low));
}

class Scatter {
  // `onPick` is given the candidate that was clicked, and `onBox` the conditions of a dragged box.
  constructor(canvas, { onPick, onBox }) {
    this.canvas = canvas;
    this.onPick = onPick;
    this.onBox = onBox;
    this.shown = [];
    // While the pointer is down, this is { start, end }, each a pixel { x, y }.
    this.drag = null;
    this.fitAxes([]);
    canvas.onpointerdown = (event) => this.startDrag(event);
    canvas.onpointermove = (event) => this.continueDrag(event);
    canvas.onpointerup = () => this.finishDrag();
  }

  fitAxes(candidates) {
    this.xRange = findAxisRange(candidates.map(getLogPeriodMs));
    this.yRange = findAxisRange(candidates.map(getLogDm));
  }

  startDrag(event) {
    this.canvas.setPointerCapture(event.pointerId);
    const pixel = { x: event.offsetX, y: event.offsetY };
    this.drag = { start: pixel, end: pixel };
  }

  continueDrag(event) {
    if (!this.drag) return;
    this.drag.end = { x: event.offsetX, y: event.offsetY };
    this.draw(this.shown, this.current);
  }

  finishDrag() {
    if (!this.drag) return;
    const { start, end } = this.drag;
    this.drag = null;
    if (Math.hypot(end.x - start.x, end.y - start.y) > SHORTEST_DRAG_PX) {
      this.onBox(this.makeBoxConditions(start, end));
      return;
    }
    const nearest = this.findNearest(end);
    if (nearest) this.onPick(nearest);
  }

  findNearest(pixel) {
    let nearest;
    let leastDistance = CLICK_REACH_PX;
    for (const candidate of this.shown) {
      const { x, y } = this.toPixel(candidate);
      const distance = Math.hypot(x - pixel.x, y - pixel.y);
      if (distance < leastDistance) {
        nearest = candidate;
        leastDistance = distance;
      }
    }
    return nearest;
  }

  // Return the conditions, for a query, of the box that has these two pixels as opposite corners.
  makeBoxConditions(start, end) {
    const { left, top, width, height } = this.frame;
    const toPeriodS = (pixel) => toAxisValue((pixel.x - left) / width, this.xRange) / MS_PER_SECOND;
    const toDm = (pixel) => toAxisValue(1 - (pixel.y - top) / height, this.yRange);
    const periodsS = [start, end].map(toPeriodS);
    const dms = [start, end].map(toDm);
    const conditions = [
      ["period", "least", Math.min(...periodsS)],
      ["period", "most", Math.max(...periodsS)],
      ["dm", "most", Math.max(...dms)],
    ];
    // A box that reaches down to the lowest DM also takes in the lower ones that are drawn there.
    if (Math.min(...dms) > LOWEST_DM) conditions.push(["dm", "least", Math.min(...dms)]);
    return conditions;
  }

  toPixel(candidate) {
    return { x: this.frame.toX(getLogPeriodMs(candidate)), y: this.frame.toY(getLogDm(candidate)) };
  }

  draw(shown, current) {
    this.shown = shown;
    this.current = current;
    this.frame = drawAxes(this.canvas, {
      x: this.xRange,
      y: this.yRange,
      xLabel: "Period (ms)",
      yLabel: "DM (pc/cm³)",
      makeTicks: makeLogTicks,
    });
    const { context, left, width } = this.frame;
    const legendY = this.canvas.clientHeight - TEXT_OFFSET.xLabel;
    POINT_KINDS.forEach(({ name, colour, opacity }, index) => {
      context.fillStyle = colour + opacity;
      for (const candidate of shown.filter((each) => getPointKind(each) === name)) {
        this.traceCircle(candidate);
        context.fill();
      }
      context.fillStyle = colour;
      context.fillText(`● ${name}`, left + width - LEGEND_SPACING_PX * index, legendY);
    });
    context.strokeStyle = COLOURS.highlight;
    context.lineWidth = 2;
    if (current) {
      this.traceCircle(current, POINT.ringGapPx);
      context.stroke();
    }
    if (this.drag) {
      const { start, end } = this.drag;
      context.strokeRect(start.x, start.y, end.x - start.x, end.y - start.y);
    }
  }

  traceCircle(candidate, extraRadiusPx = 0) {
    const { x, y } = this.toPixel(candidate);
    const decades = Math.log10(Math.max(candidate.snr, POINT.leastSnr));
    const radius = Math.min(POINT.baseRadiusPx + decades * POINT.pxPerDecade, POINT.mostRadiusPx);
    this.frame.context.beginPath();
    this.frame.context.arc(x, y, radius + extraRadiusPx, 0, 2 * Math.PI);
  }
}
