// All ranks on the common clock.
import { data, rankName, ranks, time } from "./data.js";
import { button, chart, colour, element, fill, legend, note, roundStep } from "./parts.js";
import { describePiece, piecesOf, timelineRows } from "./timeline_rows.js";

const labelWidth = 170;
const axisHeight = 22;

function hatching(context) {
  const tile = element("canvas", { width: 8, height: 8 });
  const pen = tile.getContext("2d");
  pen.fillStyle = colour("wait");
  pen.fillRect(0, 0, 8, 8);
  pen.strokeStyle = "#0005";
  pen.stroke(new Path2D("M-1 9 9 -1 M-1 1 1 -1 M7 9 9 7"));
  return context.createPattern(tile, "repeat");
}

function clipped(context, box, draw) {
  context.save();
  context.beginPath();
  context.rect(...box);
  context.clip();
  draw();
  context.restore();
}

class Timeline {
  constructor() {
    this.rows = timelineRows();
    this.whole = {
      start: Math.min(...ranks.map((rank) => rank.work_start_ns ?? Infinity), data.grid.edges[0] ?? Infinity),
      end: Math.max(
        ...ranks.map((rank) => (rank.work_start_ns ?? 0) + rank.work_ns),
        data.grid.edges.at(-1) ?? 0,
      ),
    };
    this.view = this.whole;
    this.matches = null;
    this.chosen = null;
    const fullHeight = this.rows.at(-1).top + this.rows.at(-1).height + axisHeight;
    this.height = Math.min(fullHeight, 560);
    this.chart = chart(
      "Timeline. Plus and minus zoom, left and right pan, and N and P go through the events",
      this.height,
      (context, width) => this.draw(context, width),
      (x, y) => this.describe(x, y),
    );
    const spacer = element("div", { style: `height: ${fullHeight}px` }, this.chart.canvas);
    this.scroller = element(
      "div",
      { class: "scroller", tabindex: -1, style: `height: ${this.height}px`, onscroll: this.chart.redraw },
      spacer,
    );
    this.status = element("span", { id: "view", class: "quiet" });
    this.listen(this.chart.canvas);
  }

  get scale() {
    return (this.chart.canvas.clientWidth - labelWidth) / (this.view.end - this.view.start);
  }

  x(ns) {
    return labelWidth + (ns - this.view.start) * this.scale;
  }

  timeAt(x) {
    return this.view.start + (x - labelWidth) / this.scale;
  }

  show(span, margin = 0) {
    const all = this.whole.end - this.whole.start;
    const length = Math.min(Math.max((span.end - span.start) * (1 + 2 * margin), 200), all * 1.2 + 200);
    const middle = Math.min(Math.max((span.start + span.end) / 2, this.whole.start), this.whole.end);
    this.view = { start: middle - length / 2, end: middle + length / 2 };
    this.status.textContent = `${time(length)} in view`;
    Object.assign(this.status.dataset, this.view);
    this.chart.redraw();
  }

  zoom(factor, around = (this.view.start + this.view.end) / 2) {
    this.show({
      start: around + (this.view.start - around) * factor,
      end: around + (this.view.end - around) * factor,
    });
  }

  pan(ns) {
    this.show({ start: this.view.start + ns, end: this.view.end + ns });
  }

  scrollToRank(rank) {
    this.scroller.scrollTop = this.rows.find((row) => row.rank.rank === rank)?.top ?? 0;
  }

  listen(canvas) {
    canvas.addEventListener(
      "pointermove",
      (event) => event.buttons === 1 && this.pan(-event.movementX / this.scale),
    );
    canvas.addEventListener("dblclick", (event) => this.zoom(0.4, this.timeAt(event.offsetX)));
    canvas.addEventListener("wheel", (event) => {
      const zooms = event.ctrlKey || event.metaKey;
      if (!zooms && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
      event.preventDefault();
      if (zooms)
        this.zoom(Math.exp(Math.max(-1, Math.min(1, event.deltaY / 200))), this.timeAt(event.offsetX));
      else this.pan(event.deltaX / this.scale);
    });
    const tenth = () => (this.view.end - this.view.start) / 10;
    const keys = [
      [["+", "=", "w"], () => this.zoom(0.5)],
      [["-", "s"], () => this.zoom(2)],
      [["ArrowLeft", "a"], () => this.pan(-tenth())],
      [["ArrowRight", "d"], () => this.pan(tenth())],
      [["ArrowUp"], () => this.scroller.scrollBy(0, -60)],
      [["ArrowDown"], () => this.scroller.scrollBy(0, 60)],
      [["n"], () => this.step(1)],
      [["p"], () => this.step(-1)],
    ];
    canvas.addEventListener("keydown", (event) => {
      const [, action] = keys.find(([names]) => names.includes(event.key)) ?? [];
      if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      action();
    });
  }

  found() {
    return this.rows.flatMap((row) =>
      (row.bars ?? []).filter((bar) => this.matches?.has(bar.name) ?? true).map((bar) => ({ row, bar })),
    );
  }

  // Returns how many events match.
  search(text) {
    const wanted = text.toLowerCase();
    this.matches = text
      ? new Set(data.names.flatMap((name, index) => (name.toLowerCase().includes(wanted) ? [index] : [])))
      : null;
    this.chosen = null;
    this.chart.redraw();
    return this.found().length;
  }

  // To the next or the previous event that matches.
  step(direction) {
    const all = this.found();
    if (all.length === 0) return;
    const current = all.findIndex(({ bar }) => bar === this.chosen);
    const first = Math.max(
      0,
      all.findIndex(({ bar }) => bar.end > this.view.start),
    );
    const { row, bar } = all[current < 0 ? first : (current + direction + all.length) % all.length];
    this.chosen = bar;
    const hidden =
      row.top < this.scroller.scrollTop ||
      row.top + row.height + axisHeight > this.scroller.scrollTop + this.height;
    if (hidden) this.scrollToRank(row.rank.rank);
    const visible =
      bar.start >= this.view.start && bar.end <= this.view.end && (bar.end - bar.start) * this.scale > 3;
    this.show(visible ? this.view : bar, visible ? 0 : 2);
    this.chart.point(
      this.x((bar.start + bar.end) / 2),
      axisHeight + row.top - this.scroller.scrollTop + row.height / 2,
    );
  }

  describe(x, y) {
    const down = y - axisHeight + this.scroller.scrollTop;
    const row =
      y < axisHeight ? null : this.rows.find((one) => down >= one.top && down < one.top + one.height);
    if (!row) return "";
    if (x < labelWidth) return `${rankName(row.rank)} on ${row.rank.host}`;
    const [piece] = [0, 2].flatMap((slack) =>
      piecesOf(row, { start: this.timeAt(x - slack), end: this.timeAt(x + slack) }),
    );
    return piece ? describePiece(row, piece) : "";
  }

  draw(context, width) {
    const paints = Object.fromEntries(
      [
        "compute",
        "transfer",
        "copy",
        "communication",
        "idle",
        "range",
        "call",
        "text",
        "quiet",
        "alarm",
        "line",
        "page",
      ].map((name) => [name, colour(name)]),
    );
    paints.wait = hatching(context);
    for (const row of this.rows) {
      const top = axisHeight + row.top - this.scroller.scrollTop;
      if (top + row.height < axisHeight || top > this.height) continue;
      clipped(context, [labelWidth, 0, width, this.height], () =>
        this.drawRow(context, row, top, width, paints),
      );
      context.fillStyle = row.blamed ? paints.alarm : row.bars ? paints.quiet : paints.text;
      context.font = `${row.heads || row.blamed ? "bold " : ""}${row.height < 15 ? 11 : 12}px system-ui, sans-serif`;
      clipped(context, [0, 0, labelWidth - 4, this.height], () =>
        context.fillText(row.label, row.bars ? 16 : 4, top + row.height / 2 + (row.heads ? 2 : 0)),
      );
      context.fillStyle = paints.line;
      if (row.heads) context.fillRect(0, top + 1, width, 1);
    }
    context.font = "12px system-ui, sans-serif";
    context.fillStyle = paints.page;
    context.fillRect(0, 0, width, axisHeight);
    context.fillStyle = paints.quiet;
    context.fillText("seconds from launch", 4, 11);
    const step = roundStep(110 / this.scale);
    for (let tick = Math.ceil(this.view.start / step) * step; tick < this.view.end; tick += step) {
      context.fillRect(this.x(tick), 12, 1, 10);
      context.fillText(
        (tick / 1e9).toFixed(Math.max(0, 9 - Math.floor(Math.log10(step)))),
        this.x(tick) + 4,
        11,
      );
    }
  }

  drawRow(context, row, top, width, paints) {
    const { scale } = this;
    const toX = (ns) => labelWidth + (ns - this.view.start) * scale;
    context.font = "11px system-ui, sans-serif";
    let painted = -Infinity;
    for (const piece of piecesOf(row, this.view)) {
      const left = Math.max(toX(piece.start), labelWidth - 2);
      const right = Math.min(toX(piece.end), width + 2);
      const matches = piece.shares || (this.matches?.has(piece.name) ?? true);
      // One piece to a pixel is all that shows.
      if (right < painted && !(this.matches && matches)) continue;
      painted = right + 0.5;
      const size = right - left > 3 ? right - left - 1 : Math.max(right - left, 0.6);
      context.globalAlpha = matches ? 1 : 0.15;
      if (piece.shares) {
        // Right above the events, they would be read as an order in time.
        if (row.heads && (piece.end - piece.start) * scale > 150) continue;
        this.drawShares(
          context,
          piece,
          [toX(piece.start), top + row.height - 10, toX(piece.end) - toX(piece.start), 8],
          paints,
        );
        continue;
      }
      context.fillStyle = paints[piece.kind];
      context.fillRect(left, top + 1, size, row.height - 2);
      context.strokeStyle = paints.text;
      if (piece === this.chosen) context.strokeRect(left, top + 1, size, row.height - 2);
      if (size < 28) continue;
      context.fillStyle = piece.kind === "range" ? paints.text : piece.kind === "compute" ? "#fff" : "#000";
      const label =
        piece.kind === "wait" ? `waiting ${time(piece.end - piece.start)}` : data.names[piece.name];
      clipped(context, [left, top, size - 2, row.height], () =>
        context.fillText(label, left + 4, top + row.height / 2 + 1),
      );
    }
  }

  // Side by side in a fixed order: they say how much of the step, not when in it.
  drawShares(context, piece, [left, top, size, height], paints) {
    let x = left;
    for (const [part, share] of Object.entries(piece.shares)) {
      const from = Math.max(x, 0);
      x += share * (size > 6 ? size - 2 : size);
      context.fillStyle = paints[part];
      if (x > from) context.fillRect(from, top, Math.min(x - from, 1e4), height);
    }
  }
}

function coverage() {
  const { excerpts } = data;
  const who =
    excerpts.length === ranks.length
      ? "every rank"
      : `ranks ${excerpts.map((one) => ranks[one.row].rank).join(", ")}`;
  const whole = excerpts.every((one) => one.whole);
  const when = whole
    ? "the whole window"
    : data.stretches.map((stretch) => `the ${stretch.name}`).join(" and ");
  const merged = excerpts.some((one) => one.merged) ? ", with the shortest merged" : "";
  const window = data.window.index > 1 ? ` --window ${data.window.index}` : "";
  const some =
    ranks.length > 8
      ? ` --ranks ${excerpts
          .slice(0, 2)
          .map((one) => ranks[one.row].rank)
          .join(",")}`
      : "";
  return note(
    `Single events are shown for ${who}, over ${when}${merged}. The thin bar of each rank gives the shares of each step, not their order. For everything: `,
    element("code", {}, `gpu-profile export DIR --format=perfetto${window}${some} -o job.pftrace`),
  );
}

// Returns a function that brings a stretch and a rank into view.
export function addTimeline(parts) {
  if (data.excerpts.length === 0) {
    fill("timeline", note("There is no GPU work in the window."));
    return () => {};
  }
  const timeline = new Timeline();
  const matches = element("span", { id: "matches", class: "quiet", role: "status" });
  const search = element("input", {
    type: "search",
    placeholder: "Search, then Enter",
    "aria-label": "Search the timeline",
    oninput: () => {
      const number = timeline.search(search.value);
      matches.textContent = search.value ? `${number} found` : "";
    },
    onkeydown: (event) => event.key === "Enter" && timeline.step(event.shiftKey ? -1 : 1),
  });
  const stretches = data.stretches.map((stretch) =>
    button(stretch.name[0].toUpperCase() + stretch.name.slice(1), () => timeline.show(stretch, 0.03)),
  );
  const zooms = [
    button("All", () => timeline.show(timeline.whole, 0.01)),
    button("Zoom in", () => timeline.zoom(0.5)),
    button("Zoom out", () => timeline.zoom(2)),
  ];
  fill(
    "timeline",
    element("div", { class: "controls" }, ...stretches, ...zooms, search, matches, timeline.status),
    timeline.scroller,
    legend(parts, false),
    note(
      "Drag to pan; Ctrl and the wheel, or a double click, zoom. Keys: + and \u2212 zoom, the arrows pan, N and P go through the events.",
    ),
    coverage(),
  );
  timeline.show(
    data.stretches.find((stretch) => stretch.name === "end") ?? data.stretches[0] ?? timeline.whole,
    0.03,
  );
  return (span, rank) => {
    timeline.show(span ?? timeline.whole, 0.03);
    timeline.scrollToRank(rank);
    timeline.chart.canvas.focus({ preventScroll: true });
    document.getElementById("timeline").scrollIntoView();
  };
}
