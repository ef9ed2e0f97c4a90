// GPU memory over time: one of the fullest ranks, against the others and the GPU's capacity.
import { bisectRight, max, min, range } from "d3-array";
import { scaleLinear } from "d3-scale";
import { type Context, chart, font } from "../base/canvas";
import { button, controls, element, replace, swatch } from "../base/dom";
import { colour } from "../base/theme";
import { bytes, count, longTime } from "../base/units";
import { type Reveal, rankName, ranks } from "../report/profile";
import * as axes from "./axes";
import { chartLegend, choice, keysAlong, lineSwatch, onKeys } from "./choices";
import type { Curve, MemoryData, RankMemory } from "./data";
import { addBrush, Zoom, zoomKeys } from "./zoom";

const heldBy = (rank: RankMemory): Curve => rank.allocated ?? rank.used ?? [];
const peakOf = (curve: Curve | null): number => max(curve ?? [], (value) => value ?? 0) ?? 0;

// The least and the most that any other rank held.
function othersOf(memory: MemoryData, own: RankMemory): Curve[] {
  const curves = [
    memory.others_least,
    memory.others_most,
    ...memory.ranks.filter((rank) => rank !== own).map(heldBy),
  ];
  const at = (place: number) => curves.flatMap((curve) => curve?.[place] ?? []);
  const places = range(heldBy(own).length);
  return [places.map((place) => min(at(place)) ?? null), places.map((place) => max(at(place)) ?? null)];
}

// A long start-up would leave the steady time no width. The peak and a refusal are in view too.
function firstView({ edges, steady, ranks: [own] }: MemoryData): number[] {
  const known = [own.allocated, own.used].flatMap(
    (curve) => curve?.flatMap((value, place) => (value === null ? [] : place)) ?? [],
  );
  const [first, last] = [edges[min(known) ?? 0], edges[(max(known) ?? 0) + 1]];
  const peak = peakOf(heldBy(own));
  const atPeak = edges.filter((_, place) => heldBy(own)[place] === peak);
  const wanted = [
    ...steady,
    atPeak.find((at) => at >= steady[0]) ?? atPeak[atPeak.length - 1],
    own.refusal?.at ?? steady[0],
  ];
  const [from, to] = [Math.max(Math.min(...wanted), first), Math.min(Math.max(...wanted), last)];
  const margin = to > from ? (to - from) / 4 : Infinity;
  return [Math.max(from - margin, first), Math.min(to + margin, edges[edges.length - 1])];
}

export function memoryChart(memory: MemoryData, reveal: Reveal): HTMLElement {
  const { edges } = memory;
  const stretches = edges.length - 1;
  const otherCount = memory.other_ranks + memory.ranks.length - 1;
  const [x, y] = [scaleLinear(), scaleLinear()];
  const middleOf = (place: number) => (edges[place] + edges[place + 1]) / 2;
  const placeAt = (left: number) => bisectRight(edges, x.invert(left)) - 1;
  const isShown = (at: number) => at >= zoom.from && at <= zoom.to;
  let own = memory.ranks[0];
  let others: Curve[] = [];
  let cursor = -1;

  // Each run of known values is a staircase.
  const stairsOf = (curve: Curve | null): number[][][] => {
    const runs: number[][][] = [[]];
    for (const [place, value] of curve?.entries() ?? []) {
      if (value === null) runs.push([]);
      else runs[runs.length - 1].push([x(edges[place]), y(value)], [x(edges[place + 1]), y(value)]);
    }
    return runs.filter((run) => run.length > 0);
  };
  const drawLine = (context: Context, curve: Curve | null, paint: string, dashes?: number[]) => {
    for (const run of stairsOf(curve)) axes.stroke(context, paint, run, dashes);
  };
  const drawBand = (context: Context, lower: Curve | null, upper: Curve | null, paint: string) => {
    const [bottoms, tops] = [stairsOf(lower), stairsOf(upper)];
    context.fillStyle = colour(paint);
    context.globalAlpha = 0.25;
    for (const [run, top] of tops.entries()) {
      context.beginPath();
      for (const [left, height] of [...top, ...(bottoms[run] ?? []).reverse()]) context.lineTo(left, height);
      context.fill();
    }
    context.globalAlpha = 1;
  };
  const drawMarks = (context: Context, labels: axes.Labels, box: axes.Box) => {
    const { refusal } = own;
    context.font = font(12, true);
    if (refusal && isShown(refusal.at)) {
      const left = x(refusal.at);
      axes.upright(context, "alarm", left, 17, box.bottom, refusal.ran_out ? [] : [4, 4]);
      labels.reserve({ left, right: left, top: 18, bottom: box.bottom });
      const what = refusal.ran_out ? "out of memory" : "refused";
      labels.near(
        `${what}${refusal.bytes > 0 ? `: a request for ${bytes(refusal.bytes)}` : ""}`,
        left,
        8,
        "alarm",
      );
    }
    const peak = peakOf(heldBy(own));
    const atPeak = heldBy(own).findIndex((value, place) => value === peak && isShown(middleOf(place)));
    if (atPeak < 0) return;
    const [left, top] = [x(middleOf(atPeak)), y(peak)];
    context.fillStyle = colour("text");
    context.beginPath();
    context.arc(left, top, 3.5, 0, 2 * Math.PI);
    context.fill();
    // Above the other curves, so that none runs through it.
    const line = y(Math.max(peak, peakOf(own.reserved), peakOf(own.used), peakOf(others[1]))) - 11;
    axes.upright(context, "text", left, top, line + 6, [2, 2]);
    const text = `peak ${bytes(peak)}${own.allocated ? " allocated" : ""}`;
    labels.near(text, left, line, "text") || labels.write(text, left - 10, line, "text", 1);
  };
  const draw = (context: Context, width: number, height: number) => {
    const box = { left: 64, top: 36, right: width - 12, bottom: height - axes.belowPlot };
    const labels = axes.labelsWithin(context, width, height);
    const highest = max([own.allocated, own.reserved, own.used, others[1]], peakOf) ?? 0;
    const top = 1.06 * Math.max(highest, scale.value() === "capacity" ? (own.capacity ?? 0) : 0, 1);
    x.domain([zoom.from, zoom.to]).range([box.left, box.right]);
    y.domain([0, top]).range([box.bottom, box.top]);
    axes.drawAxes(
      context,
      labels,
      box,
      {
        title: "time since the launch",
        scale: x,
        ticks: axes.timeTicks(zoom.from, zoom.to, width / 130),
      },
      { title: "GPU memory", scale: y, ticks: axes.byteTicks(0, top, 5) },
    );
    axes.clipped(context, { ...box, bottom: height }, () => {
      drawBand(context, others[0], others[1], "call");
      drawBand(context, own.least, own.allocated, "compute");
      drawLine(context, own.used, "transfer", [6, 3]);
      drawLine(context, own.reserved, "wait");
      drawLine(context, others[1], "quiet", [2, 2]);
      drawLine(context, own.allocated, "compute");
      if (scale.value() === "capacity") drawLine(context, Array(stretches).fill(own.capacity), "text");
      if (cursor >= 0) axes.upright(context, "text", x(middleOf(cursor)), box.top, box.bottom);
    });
    drawMarks(context, labels, box);
    showAll.hidden = zoom.isWhole;
  };
  const describe = (left: number) => {
    const place = placeAt(left);
    if (place < 0 || place >= stretches) return "";
    const row = (name: string, most: Curve | null, least = most) => {
      const [from, to] = [least?.[place], most?.[place]];
      if (from == null || to == null) return [];
      return [`${name}: ${bytes(from) === bytes(to) ? "" : `${bytes(from)} to `}${bytes(to)}`];
    };
    return [
      `${rankName(ranks[own.row])}, GPU ${own.device}, at ${longTime(edges[place])}`,
      ...row("allocated", own.allocated, own.least),
      ...row("reserved", own.reserved),
      ...row("in use on the GPU", own.used),
      ...row("the most on each other rank", others[1], others[0]),
    ].join("\n");
  };
  const view = chart(
    "Chart: GPU memory over time. The left and right arrows move along it.",
    300,
    draw,
    describe,
  );
  const zoom = new Zoom("memory.zoom", [edges[0], edges[stretches]], 1000, view.redraw, firstView(memory));
  const showAll = button("Show the whole run", () => zoom.show());
  const legend = chartLegend();
  const capacityEntry = (capacity: number) =>
    scale.value() === "capacity"
      ? lineSwatch("text", `capacity ${bytes(capacity)}`)
      : `The GPU has ${bytes(capacity)}.`;
  const update = () => {
    own = memory.ranks.find((rank) => String(rank.row) === chosen.value()) ?? own;
    others = othersOf(memory, own);
    replace(
      legend,
      own.allocated && swatch("compute", "allocated, from least to most"),
      own.reserved && lineSwatch("wait", "reserved by PyTorch"),
      own.used && lineSwatch("transfer", "in use on the GPU, by all processes", "dashed"),
      otherCount > 0
        ? lineSwatch(
            "quiet",
            otherCount > 1 ? `${count(otherCount)} other ranks` : "the other rank",
            "dotted",
          )
        : null,
      own.capacity ? capacityEntry(own.capacity) : null,
    );
    view.redraw();
  };
  const options = memory.ranks.map((rank) => [
    String(rank.row),
    `${rankName(ranks[rank.row])}: ${bytes(peakOf(heldBy(rank)))}`,
  ]);
  const chosen = choice("memory.rank", "Of the fullest ranks", options, update);
  const heights = [
    ["use", "fit what is used"],
    ...(own.capacity ? [["capacity", "up to the capacity"]] : []),
  ];
  const isFull = own.capacity && 3 * Math.max(peakOf(own.used), peakOf(heldBy(own))) > own.capacity;
  const scale = choice("memory.scale", "Height", heights, update, isFull ? "capacity" : "use");
  const open = (place: number) => {
    if (place >= 0 && place < stretches)
      reveal({ span: { start: edges[place], end: edges[place + 1] }, rank: ranks[own.row].rank });
  };
  addBrush(view.canvas, {
    select: (box) => zoom.show(x.invert(box.left), x.invert(box.right)),
    click: (left) => open(placeAt(left)),
  });
  onKeys(view.canvas, {
    ...keysAlong((by) => {
      const next = cursor < 0 && Number.isFinite(by) ? bisectRight(edges, zoom.from) : cursor + by;
      cursor = axes.clamp(next, 0, stretches - 1);
      zoom.include(middleOf(cursor));
      view.redraw();
      view.point(x(middleOf(cursor)), y(heldBy(own)[cursor] ?? 0));
    }),
    ...zoomKeys([zoom], () => [cursor < 0 ? undefined : middleOf(cursor)]),
    Enter: () => open(cursor),
  });
  update();
  return element(
    "div",
    { "data-chart": "memory" },
    controls(chosen.element, scale.element, showAll),
    legend,
    view.canvas,
  );
}
