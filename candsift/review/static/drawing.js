// Draw curves, images and axes on canvases. Lengths are in CSS pixels.
// review/panels.py sends each value as one byte, in base64: 0 to 254, or 255 if it is masked.

const TOP_LEVEL = 254;
const TURNS_SHOWN = 2;
const COLOURS = { ink: "#16181d", note: "#5b616c", storedDm: "#9ca3af", highlight: "#c2410c" };
const MASKED_RGB = [219, 231, 243];
const FULL_BYTE = 255;
const BYTES_PER_PIXEL = 4;
// These are the margins round a plot's frame. The left one grows to fit the ticks' text.
const MARGIN = { top: 6, right: 16, bottom: 32, leastLeft: 46, besideTickText: 24 };
const TICK = { length: 4, ySpacing: 40, leastXSpacing: 48, xGap: 22 };
// These place the text: under and beside the frame, and in from the canvas's edges.
const TEXT_OFFSET = { underFrame: 15, besideFrame: 6, halfHeight: 4, xLabel: 4, yLabel: 10 };
// A tick at the very end of an axis must not be lost to rounding error.
const TICK_TOLERANCE = 1e-9;
const LEAST_TICK_WITH_EXPONENT = 1e6;

function getLevels(panel) {
  panel.decoded ??= Uint8Array.from(atob(panel.levels), (letter) => letter.charCodeAt(0));
  return panel.decoded;
}

// Clear a canvas, and return its context and size. It is scaled to be sharp on any screen.
function prepareCanvas(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "11px system-ui, sans-serif";
  context.fillStyle = COLOURS.ink;
  context.strokeStyle = COLOURS.ink;
  return { context, width, height };
}

// Return ticks { value, text } at round values: about `wantedCount`, and never fewer than two.
function makeRoundTicks([low, high], wantedCount) {
  const hasLength = high > low;
  if (!hasLength) return [{ value: low, text: String(low) }];
  const wantedStep = (high - low) / Math.max(wantedCount, 1);
  const powerOfTen = 10 ** Math.floor(Math.log10(wantedStep));
  const steps = [10, 5, 2, 1, 0.5, 0.2, 0.1].map((factor) => factor * powerOfTen);
  // Start from the smallest step that is wide enough, and go smaller only to get two ticks.
  const startIndex = steps.findLastIndex((step) => step >= wantedStep);
  let values = [];
  for (const step of steps.slice(Math.max(startIndex, 0))) {
    values = listMultiples(step, low, high);
    if (values.length >= 2) break;
  }
  return values.map((value) => {
    const isLarge = Math.abs(value) >= LEAST_TICK_WITH_EXPONENT;
    return { value, text: isLarge ? value.toExponential() : String(value) };
  });
}

function listMultiples(step, low, high) {
  const first = Math.ceil(low / step - TICK_TOLERANCE);
  const last = Math.floor(high / step + TICK_TOLERANCE);
  // Without the rounding, 3 × 0.1 would be shown as 0.30000000000000004.
  const getMultiple = (_, index) => Number(((first + index) * step).toPrecision(10));
  return Array.from({ length: last - first + 1 }, getMultiple);
}

// Return how far along a range a value is: 0 at its start and 1 at its end.
function toFraction(value, [start, end]) {
  return (value - start) / (end - start || 1);
}

// Draw the axes for the ranges `x` and `y`. Return the frame: its context, its position and size,
// and the functions `toX` and `toY`, which turn values into pixels.
function drawAxes(canvas, { x, y, xLabel, yLabel, makeTicks = makeRoundTicks }) {
  const { context, width, height } = prepareCanvas(canvas);
  const measure = (text) => context.measureText(text).width;
  const measureWidest = (ticks) => Math.max(0, ...ticks.map((tick) => measure(tick.text)));

  const frame = { context, top: MARGIN.top, height: height - MARGIN.top - MARGIN.bottom };
  const yTicks = makeTicks(y, frame.height / TICK.ySpacing);
  frame.left = Math.max(measureWidest(yTicks) + MARGIN.besideTickText, MARGIN.leastLeft);
  frame.width = width - frame.left - MARGIN.right;
  frame.toX = (value) => frame.left + toFraction(value, x) * frame.width;
  frame.toY = (value) => frame.top + (1 - toFraction(value, y)) * frame.height;
  // A few trial ticks show how wide their text is, and so how many will fit.
  const trialTicks = makeTicks(x, 4);
  const xSpacing = Math.max(measureWidest(trialTicks) + TICK.xGap, TICK.leastXSpacing);
  const xTicks = makeTicks(x, frame.width / xSpacing);
  // The tests read this, to check that every axis has ticks.
  canvas.dataset.ticks = `${xTicks.length} ${yTicks.length}`;

  // A line one pixel wide is sharp only if it runs along the middle of the pixels.
  context.strokeRect(frame.left - 0.5, frame.top - 0.5, frame.width + 1, frame.height + 1);
  const bottom = frame.top + frame.height;
  context.textAlign = "center";
  for (const { value, text } of xTicks) {
    context.fillRect(frame.toX(value), bottom, 1, TICK.length);
    const textX = Math.min(frame.toX(value), width - measure(text) / 2);
    context.fillText(text, textX, bottom + TEXT_OFFSET.underFrame);
  }
  context.fillText(xLabel, frame.left + frame.width / 2, height - TEXT_OFFSET.xLabel);
  context.textAlign = "right";
  for (const { value, text } of yTicks) {
    context.fillRect(frame.left - TICK.length, frame.toY(value), TICK.length, 1);
    const textY = frame.toY(value) + TEXT_OFFSET.halfHeight;
    context.fillText(text, frame.left - TEXT_OFFSET.besideFrame, textY);
  }
  context.save();
  context.textAlign = "center";
  context.rotate(-Math.PI / 2);
  const yLabelMiddle = Math.max(frame.top + frame.height / 2, measure(yLabel) / 2);
  context.fillText(yLabel, -yLabelMiddle, TEXT_OFFSET.yLabel);
  context.restore();
  return frame;
}

// Draw a curve across a frame. A profile is repeated for several `turns`, with each point in the
// middle of its phase bin, so that it lines up with the images.
function strokeCurve(frame, curve, turns = 1) {
  const levels = getLevels(curve);
  const count = turns * levels.length;
  frame.context.beginPath();
  for (let index = 0; index < count; index++) {
    const across = turns > 1 ? (index + 0.5) / count : index / (count - 1);
    const up = levels[index % levels.length] / TOP_LEVEL;
    frame.context.lineTo(frame.left + across * frame.width, frame.top + (1 - up) * frame.height);
  }
  frame.context.stroke();
}

// Fill a frame with an image, repeated for several `turns`. Higher values are darker.
function paintImage(frame, image, turns) {
  const levels = getLevels(image);
  const rowCount = levels.length / image.bins;
  const pixels = new ImageData(image.bins, rowCount);
  levels.forEach((level, index) => {
    // The first row of the data is at the bottom, but that of a canvas is at the top.
    const rowFromTop = rowCount - 1 - Math.floor(index / image.bins);
    const offset = BYTES_PER_PIXEL * (rowFromTop * image.bins + (index % image.bins));
    const grey = FULL_BYTE - level;
    const [red, green, blue] = level > TOP_LEVEL ? MASKED_RGB : [grey, grey, grey];
    pixels.data[offset] = red;
    pixels.data[offset + 1] = green;
    pixels.data[offset + 2] = blue;
    pixels.data[offset + 3] = FULL_BYTE;
  });
  const oneTurn = makeElement("canvas", { width: image.bins, height: rowCount });
  oneTurn.getContext("2d").putImageData(pixels, 0, 0);
  const { context, left, top, width, height } = frame;
  const turnWidth = width / turns;
  // Smooth the image only if it has to shrink, when a narrow pulse could fall between pixels.
  context.imageSmoothingEnabled = turnWidth * devicePixelRatio < image.bins;
  for (let turn = 0; turn < turns; turn++) {
    context.drawImage(oneTurn, left + turn * turnWidth, top, turnWidth, height);
  }
}

function drawNote(canvas, text) {
  const { context, width, height } = prepareCanvas(canvas);
  context.textAlign = "center";
  context.fillStyle = COLOURS.note;
  context.fillText(text, width / 2, height / 2);
}

// Draw a curve with its axes, or the text `ifAbsent` if the candidate has no such curve.
function drawCurve(canvas, curve, { xLabel, yLabel, turns = 1, ifAbsent = "" }) {
  if (!curve) {
    drawNote(canvas, ifAbsent);
    return;
  }
  const frame = drawAxes(canvas, { x: curve.x, y: curve.y, xLabel, yLabel });
  strokeCurve(frame, curve, turns);
  drawMarker(frame, curve.x, curve.stored, COLOURS.storedDm);
  drawMarker(frame, curve.x, curve.best, COLOURS.highlight);
}

// Draw a vertical line at a value, if there is one and it is within the axis.
function drawMarker(frame, [low, high], value, colour) {
  if (!Number.isFinite(value) || value < low || value > high) return;
  frame.context.fillStyle = colour;
  frame.context.fillRect(frame.toX(value), frame.top, 1, frame.height);
}

// Draw an image against phase, or the text `ifAbsent` if the candidate has no such image.
function drawImage(canvas, image, { yLabel, ifAbsent = "" }) {
  if (!image) {
    drawNote(canvas, ifAbsent);
    return;
  }
  const axes = { x: [0, TURNS_SHOWN], y: image.y, xLabel: "Phase (turns)", yLabel };
  paintImage(drawAxes(canvas, axes), image, TURNS_SHOWN);
}

// Draw one turn of the profile, the sub-integrations and the sub-bands, one above another.
function drawThumbnail(canvas, panels) {
  if (panels.error) {
    drawNote(canvas, "Unreadable");
    return;
  }
  const { context, width, height } = prepareCanvas(canvas);
  // `from` and `to` are fractions of the canvas's height.
  const makeFrame = ({ from, to }) =>
    ({ context, left: 0, top: from * height, width, height: (to - from) * height });
  strokeCurve(makeFrame({ from: 0.02, to: 0.26 }), panels.profile);
  paintImage(makeFrame({ from: 0.29, to: 0.63 }), panels.subints, 1);
  if (panels.subbands) paintImage(makeFrame({ from: 0.65, to: 0.99 }), panels.subbands, 1);
}
