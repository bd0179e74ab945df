// Period against DM. A click picks a candidate; a dragged box filters the list.

class Scatter {
  constructor(canvas, onPick, onBox) {
    this.canvas = canvas;
    this.shown = [];
    this.fit([]);
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.drag = [event.offsetX, event.offsetY, event.offsetX, event.offsetY];
    };
    canvas.onpointermove = (event) => {
      if (!this.drag) return;
      this.drag.splice(2, 2, event.offsetX, event.offsetY);
      this.draw(this.shown, this.current);
    };
    canvas.onpointerup = () => {
      if (!this.drag) return;
      const [x0, y0, x1, y1] = this.drag;
      this.drag = null;
      if (Math.hypot(x1 - x0, y1 - y0) > 6) return onBox(this.conditions([x0, x1], [y0, y1]));
      const distance = (each) => Math.hypot(this.pixel(each)[0] - x1, this.pixel(each)[1] - y1);
      const near = this.shown.filter((each) => distance(each) < 12).sort((a, b) => distance(a) - distance(b));
      if (near.length) onPick(near[0]);
    };
  }

  fit(candidates) {
    [this.x, this.y] = [0, 1].map((axis) => {
      const known = candidates.map((each) => Scatter.place(each)[axis]).filter(Number.isFinite).sort((a, b) => a - b);
      return [(known[0] ?? 0) - 0.35, (known.at(-1) ?? 1) + 0.35];
    });
  }

  // What a candidate must meet to lie between these pixels.
  conditions(across, down) {
    const { left, top, width, height } = this.box;
    const values = (pixels, share, [low, high]) => pixels.map((each) => 10 ** (low + share(each) * (high - low))).sort((a, b) => a - b);
    const [shortest, longest] = values(across, (x) => (x - left) / width, this.x);
    const [lowest, highest] = values(down, (y) => 1 - (y - top) / height, this.y);
    const floor = lowest > 0.1 ? [["dm", "least", lowest]] : [];
    return [["period", "least", shortest / 1000], ["period", "most", longest / 1000], ["dm", "most", highest], ...floor];
  }

  // Logarithmic, with DMs of 0.1 and below, and unknown ones, along the bottom.
  static place(candidate) {
    return [Math.log10(1000 * candidate.period), Math.log10(Math.max(candidate.dm, 0.1))];
  }

  pixel(candidate) {
    const [x, y] = Scatter.place(candidate);
    return [this.box.toX(x), this.box.toY(y)];
  }

  draw(shown, current) {
    [this.shown, this.current] = [shown, current];
    const decades = ([low, high]) =>
      Array.from({ length: 13 }, (_, i) => i - 4)
        .flatMap((power) => (high - low < 2 ? [1, 2, 5] : [1]).map((n) => Number(`${n}e${power}`)))
        .map((value) => [Math.log10(value), String(value)])
        .filter(([place]) => place >= low && place <= high);
    this.box = drawAxes(this.canvas, this.x, this.y, "Period (ms)", "DM (pc/cm³)", decades);
    const { context } = this.box;
    const colours = { other: "#9aa0aab0", known: "#2563ebc0", pulsar: "#15803dd0" };
    const kind = (each) => (each.known_pulsar ? "known" : each.verdict === "pulsar" ? "pulsar" : "other");
    const dot = (each, extra = 0) => {
      context.beginPath();
      context.arc(...this.pixel(each), Math.min(1 + Math.log10(Math.max(each.snr, 5)) * 1.5, 5) + extra, 0, 7);
    };
    Object.entries(colours).forEach(([name, colour], place) => {
      context.fillStyle = colour;
      for (const each of shown.filter((one) => kind(one) === name)) {
        dot(each);
        context.fill();
      }
      context.fillStyle = colour.slice(0, 7);
      context.fillText(`● ${name}`, this.box.left + this.box.width - 52 * place, this.canvas.clientHeight - 4);
    });
    context.strokeStyle = "#c2410c";
    context.lineWidth = 2;
    if (current) {
      dot(current, 3);
      context.stroke();
    }
    if (this.drag) {
      const [x0, y0, x1, y1] = this.drag;
      context.strokeRect(x0, y0, x1 - x0, y1 - y0);
    }
  }
}
