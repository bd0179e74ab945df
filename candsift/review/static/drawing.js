// Curves, images and axes on canvases. Values arrive as base64 bytes: 0 to 254, and 255 if masked.

const TOP_LEVEL = 254;
const INK = "#16181d";

function levelsOf(panel) {
  return (panel.decoded ??= Uint8Array.from(atob(panel.levels), (letter) => letter.charCodeAt(0)));
}

// A cleared context in CSS pixels, sharp on any screen.
function contextOf(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "11px system-ui, sans-serif";
  context.fillStyle = context.strokeStyle = INK;
  return { context, width, height };
}

// About `most` round values, and never fewer than two.
function roundTicks([low, high], most) {
  if (!(high > low)) return [[low, String(low)]];
  const rough = (high - low) / Math.max(most, 1);
  const steps = [10, 5, 2, 1, 0.5, 0.2, 0.1].map((n) => n * 10 ** Math.floor(Math.log10(rough)));
  const countOf = (step) => Math.floor(high / step + 1e-9) - Math.ceil(low / step - 1e-9) + 1;
  const step = steps.find((each, place) => countOf(each) >= 2 && !(steps[place + 1] >= rough));
  return Array.from({ length: countOf(step) }, (_, i) => Number(((Math.ceil(low / step - 1e-9) + i) * step).toPrecision(10)))
    .map((value) => [value, Math.abs(value) >= 1e6 ? value.toExponential() : String(value)]);
}

// Draws the axes, and returns the box inside them with its mappings from data to pixels.
function drawAxes(canvas, x, y, xLabel, yLabel, ticks = roundTicks) {
  const { context, width, height } = contextOf(canvas);
  const widest = (list) => Math.max(0, ...list.map(([, text]) => context.measureText(text).width));
  const yTicks = ticks(y, (height - 38) / 40);
  const left = Math.max(widest(yTicks) + 24, 46);
  const box = { context, left, top: 6, width: width - left - 16, height: height - 38 };
  box.toX = (value) => box.left + ((value - x[0]) / (x[1] - x[0] || 1)) * box.width;
  box.toY = (value) => box.top + (1 - (value - y[0]) / (y[1] - y[0] || 1)) * box.height;
  const xTicks = ticks(x, box.width / Math.max(widest(ticks(x, 4)) + 22, 48));
  canvas.dataset.ticks = `${xTicks.length} ${yTicks.length}`;
  const bottom = box.top + box.height;
  context.strokeRect(box.left - 0.5, box.top - 0.5, box.width + 1, box.height + 1);
  context.textAlign = "center";
  for (const [value, text] of xTicks) {
    context.fillRect(box.toX(value), bottom, 1, 4);
    context.fillText(text, Math.min(box.toX(value), width - context.measureText(text).width / 2), bottom + 15);
  }
  context.fillText(xLabel, box.left + box.width / 2, height - 4);
  context.textAlign = "right";
  for (const [value, text] of yTicks) {
    context.fillRect(box.left - 4, box.toY(value), 4, 1);
    context.fillText(text, box.left - 6, box.toY(value) + 4);
  }
  context.save();
  context.textAlign = "center";
  context.rotate(-Math.PI / 2);
  context.fillText(yLabel, -Math.max(box.top + box.height / 2, context.measureText(yLabel).width / 2), 10);
  context.restore();
  return box;
}

function strokeLevels(box, curve, turns = 1) {
  const levels = levelsOf(curve);
  const count = turns * levels.length;
  box.context.beginPath();
  for (let i = 0; i < count; i++) {
    const across = turns > 1 ? (i + 0.5) / count : i / (count - 1);
    const up = levels[i % levels.length] / TOP_LEVEL;
    box.context.lineTo(box.left + across * box.width, box.top + (1 - up) * box.height);
  }
  box.context.stroke();
}

function paintImage(box, image, turns = 2) {
  const levels = levelsOf(image);
  const rows = levels.length / image.bins;
  const pixels = new ImageData(image.bins, rows);
  levels.forEach((level, i) => {
    const at = 4 * ((rows - 1 - Math.floor(i / image.bins)) * image.bins + (i % image.bins));
    const isMasked = level > TOP_LEVEL;
    pixels.data[at] = isMasked ? 219 : 255 - level;
    pixels.data[at + 1] = isMasked ? 231 : 255 - level;
    pixels.data[at + 2] = isMasked ? 243 : 255 - level;
    pixels.data[at + 3] = 255;
  });
  const tile = Object.assign(document.createElement("canvas"), { width: image.bins, height: rows });
  tile.getContext("2d").putImageData(pixels, 0, 0);
  box.context.imageSmoothingEnabled = box.width / turns < image.bins / devicePixelRatio;
  for (let turn = 0; turn < turns; turn++) {
    box.context.drawImage(tile, box.left + (turn * box.width) / turns, box.top, box.width / turns, box.height);
  }
}

function drawNote(canvas, text) {
  const { context, width, height } = contextOf(canvas);
  context.textAlign = "center";
  context.fillStyle = "#5b616c";
  context.fillText(text, width / 2, height / 2);
}

function drawCurve(canvas, curve, xLabel, yLabel, { turns = 1, absent = "" } = {}) {
  if (!curve) return drawNote(canvas, absent);
  const box = drawAxes(canvas, curve.x, curve.y, xLabel, yLabel);
  strokeLevels(box, curve, turns);
  for (const [place, colour] of [[curve.stored ?? NaN, "#9ca3af"], [curve.best, "#c2410c"]]) {
    box.context.fillStyle = colour;
    if (place >= curve.x[0] && place <= curve.x[1]) box.context.fillRect(box.toX(place), box.top, 1, box.height);
  }
}

function drawImage(canvas, image, yLabel, absent = "") {
  if (!image) return drawNote(canvas, absent);
  paintImage(drawAxes(canvas, [0, 2], image.y, "Phase (turns)", yLabel), image);
}

function drawThumbnail(canvas, panels) {
  if (panels.error) return drawNote(canvas, "Unreadable");
  const { context, width, height } = contextOf(canvas);
  const part = (top, share) => ({ context, left: 0, top: top * height, width, height: share * height });
  strokeLevels(part(0.02, 0.24), panels.profile);
  paintImage(part(0.29, 0.34), panels.subints, 1);
  if (panels.subbands) paintImage(part(0.65, 0.34), panels.subbands, 1);
}
