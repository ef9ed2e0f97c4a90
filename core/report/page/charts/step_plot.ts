// The lengths of steps, over a run's time or by their numbers.
import { greatest, least, max, min, quantile } from "d3-array";
import { scaleLinear, scaleLog } from "d3-scale";
import { type Context, chart, font } from "../base/canvas";
import { button, controls, element, swatch } from "../base/dom";
import { colour } from "../base/theme";
import { count, longTime, time } from "../base/units";
import * as axes from "./axes";
import { chartLegend, choice, keysAlong, lineSwatch, onKeys } from "./choices";
import type { StepsData } from "./data";
import { addBrush, Zoom, zoomKeys } from "./zoom";

// One step, or several in a row.
export interface Point {
  first: number;
  steps: number;
  start: number;
  end: number;
  typical: number;
  longest: number | null;
  stalls: number;
}

export interface Series {
  name: string;
  // What one of its steps is called.
  noun: string;
  paint: string;
  points: Point[];
  isWarmUp?: boolean;
}

export interface StepPlot {
  key: string;
  title: string;
  series: Series[];
  // The series then lie over each other, and a point's start and end are numbers of steps.
  isByNumber?: boolean;
  bands?: { start: number; end: number; label: string; paint: string }[];
  marks?: { at: number; label: string; text: string }[];
  levels?: { ns: number; label: string; paint: string }[];
  whole?: number[];
  showsAllFirst?: boolean;
  open?(point: Point): void;
}

export function pointsOf({ points }: StepsData["series"][number]): Point[] {
  return points.map(([first, steps, start, end, typical, longest, stalls]) => {
    return { first, steps, start, end, typical, longest, stalls };
  });
}

type Placed = Point & { series: Series };

const highestOf = (point: Point) => point.longest ?? point.typical;
const middleOf = (point: Point) => (point.start + point.end) / 2;

function pointText(
  { series, first, steps, start, typical, longest, stalls }: Placed,
  plot: StepPlot,
): string {
  const when = plot.isByNumber ? "" : `, at ${longTime(start)}`;
  if (steps === 1)
    return `${series.noun} ${count(first)}${when}: ${time(longest ?? typical)}${stalls ? ", a stall" : ""}`;
  return `${series.noun} ${count(first)} to ${count(first + steps - 1)}${when}: typically ${time(typical)}${
    longest === null ? "" : `, and up to ${time(longest)}`
  }${stalls ? ", with a stall" : ""}`;
}

// A stall may be a thousand times as long as a step, and would leave the others no height.
function heightsOf(plot: StepPlot, points: Placed[]): { usual: number; all: number; lowest: number } {
  const steady = plot.series.filter((series) => !series.isWarmUp);
  const ordinary = (series: Series) => series.points.filter((point) => point.steps > 1 || !point.stalls);
  const usual = max(steady, (series) => quantile(ordinary(series), 0.95, (point) => point.typical)) ?? 1;
  const highest = max(points, (point) => (point.series.isWarmUp ? 0 : highestOf(point))) ?? 1;
  return {
    usual: Math.max(highest <= 4 * usual ? 1.12 * highest : 2 * usual, 1),
    all: 1.12 * Math.max(max(points, highestOf) ?? 1, 1),
    lowest: Math.max(min(points, (point) => point.typical) ?? 1, 2) / 2,
  };
}

// A long start-up would leave the steps no width.
function firstView(points: Placed[], whole: number[]): number[] {
  const steady = points.filter((point) => !point.series.isWarmUp);
  const [from, to] = [min(steady, (point) => point.start) ?? 0, max(steady, (point) => point.end) ?? 0];
  const margin = (to - from) / 8;
  if (to <= from || 2 * (to - from) > whole[1] - whole[0]) return whole;
  return [Math.max(from - margin, whole[0]), Math.min(to + margin, whole[1])];
}

export function stepPlot(plot: StepPlot): HTMLElement {
  const { key, bands = [], marks = [], levels = [] } = plot;
  const points = plot.series
    .flatMap((series) => series.points.map((point) => ({ ...point, series })))
    .sort((a, b) => a.start - b.start);
  const spans = [...points, ...bands];
  const whole = plot.whole ?? [min(spans, (one) => one.start) ?? 0, max(spans, (one) => one.end) ?? 0];
  whole[1] = Math.max(whole[1], whole[0] + 1);
  const heights = heightsOf(plot, points);
  const x = scaleLinear();
  let y = scaleLinear();
  let cursor = -1;

  const drawPoints = (context: Context, box: axes.Box, shown: Placed[]) => {
    for (const point of shown) {
      const [left, wide] = [x(point.start), x(point.end) - x(point.start)];
      const width = wide > 5 ? wide - 1 : Math.max(wide, shown.length < 1000 ? 3 : 2);
      const [typical, top] = [y(point.typical), y(highestOf(point))];
      const isStall = point.stalls > 0 && !plot.isByNumber;
      context.fillStyle = colour(isStall ? "wait" : point.series.paint);
      context.globalAlpha = isStall ? 0.6 : 0.22;
      const isBar = !plot.isByNumber && (wide > 3 || (isStall && point.steps === 1));
      context.fillRect(left, top, width, (isBar ? box.bottom : typical) - top);
      context.globalAlpha = 1;
      if (isStall) context.fillRect(left, top - 1.5, width, 3);
      if (isStall && point.steps === 1) continue;
      context.fillStyle = colour(point.series.paint);
      if (point.typical <= y.domain()[1]) context.fillRect(left, typical - 1.5, width, 3);
      else if (plot.isByNumber) context.fillRect(left + width / 2 - 1.5, box.top, 3, 16);
    }
  };
  const draw = (context: Context, width: number, height: number) => {
    const box = { left: 64, top: 40, right: width - 12, bottom: height - axes.belowPlot };
    const labels = axes.labelsWithin(context, width, height);
    const isLog = scale.value() === "log";
    const [bottom, top] = [
      isLog ? heights.lowest : 0,
      scale.value() === "usual" ? heights.usual : heights.all,
    ];
    x.domain([zoom.from, zoom.to]).range([box.left, box.right]);
    y = (isLog ? scaleLog() : scaleLinear()).domain([bottom, top]).range([box.bottom, box.top]).clamp(true);
    const isShown = (one: { start: number; end: number }) => one.end > zoom.from && one.start < zoom.to;
    const centreOf = (one: { start: number; end: number }) =>
      (Math.max(x(one.start), box.left) + Math.min(x(one.end), box.right)) / 2;
    const shown = points.filter(isShown);
    const across = (plot.isByNumber ? axes.countTicks : axes.timeTicks)(zoom.from, zoom.to, width / 130);
    axes.drawAxes(
      context,
      labels,
      box,
      { title: plot.isByNumber ? "number" : "time since the launch", scale: x, ticks: across },
      {
        title: plot.title,
        scale: y,
        ticks: isLog ? axes.logTicks(bottom, top, 7, time) : axes.timeTicks(0, top, 5),
      },
    );
    axes.clipped(context, { ...box, top: box.top - 2 }, () => {
      for (const { start, end, paint } of bands.filter(isShown)) {
        context.fillStyle = colour(paint);
        context.fillRect(x(start), box.top, Math.max(x(end) - x(start), 2), box.bottom - box.top);
      }
      drawPoints(context, box, shown);
      for (const { ns, paint } of levels)
        axes.stroke(
          context,
          paint,
          [
            [box.left, y(ns)],
            [box.right, y(ns)],
          ],
          [4, 4],
        );
      const at = points[cursor];
      if (at) axes.upright(context, "text", centreOf(at), box.top, box.bottom);
    });
    context.font = font(12, true);
    for (const { at, label } of marks.filter((mark) => mark.at >= zoom.from && mark.at <= zoom.to)) {
      axes.upright(context, "alarm", x(at), 17, box.bottom);
      labels.reserve({ left: x(at), right: x(at), top: 18, bottom: box.top });
      labels.near(label, x(at), 8, "alarm");
    }
    context.font = font();
    const cut = shown.filter((point) => highestOf(point) > top).sort((a, b) => highestOf(b) - highestOf(a));
    for (const point of cut.slice(0, 100))
      labels.write(
        `\u25b4${plot.isByNumber ? `${point.series.name} ` : ""}${time(highestOf(point))}`,
        centreOf(point) - 3,
        box.top - 10,
        "text",
      );
    for (const band of bands.filter(isShown).slice(0, 100))
      [box.top - 10, 8].some((line) => labels.near(band.label, centreOf(band), line, "quiet"));
    showAll.hidden = zoom.isWhole;
  };

  // A stall is easier to hit than its neighbours.
  const pointAt = (left: number): Placed | undefined => {
    const away = (point: Point) => Math.max(x(point.start) - left, left - x(point.end), 0);
    const near = points.filter((point) => away(point) <= 4);
    const stalls = near.filter((point) => point.stalls && x(point.end) - x(point.start) < 8);
    return greatest(stalls, highestOf) ?? least(near, away);
  };
  const describe = (left: number) => {
    const at = points[cursor];
    const point = at && x(middleOf(at)) === left ? at : pointAt(left);
    const isNear = (start: number, end: number) => left >= x(start) - 3 && left <= x(end) + 3;
    const value = x.invert(left);
    const told = plot.isByNumber ? points.filter((one) => one.start <= value && value < one.end) : [point];
    return [
      ...told.flatMap((one) => (one ? [pointText(one, plot)] : [])),
      ...bands.filter((band) => isNear(band.start, band.end)).map((band) => band.label),
      ...marks.filter((mark) => isNear(mark.at, mark.at)).map((mark) => `${mark.label}: ${mark.text}`),
    ]
      .slice(0, 6)
      .join("\n");
  };
  const view = chart(
    `Chart: ${plot.title}. The left and right arrows move along it, and plus and minus zoom.`,
    270,
    draw,
    describe,
  );
  const zoom = new Zoom(
    `${key}.zoom`,
    whole,
    plot.isByNumber ? 4 : 1000,
    view.redraw,
    plot.showsAllFirst ? whole : firstView(points, whole),
  );
  const scales = [
    ["usual", "fit the usual ones"],
    ["all", "fit all"],
    ["log", "logarithmic"],
  ];
  const scale = choice(
    `${key}.scale`,
    "Height",
    scales.slice(heights.all > heights.usual ? 0 : 1),
    view.redraw,
  );
  const showAll = button("Show the whole run", () => zoom.show());
  const open = (point?: Point) => point && plot.open?.(point);
  addBrush(view.canvas, {
    select: (box) => zoom.show(x.invert(box.left), x.invert(box.right)),
    click: (left) => open(pointAt(left)),
  });
  onKeys(view.canvas, {
    ...keysAlong((by) => {
      const firstShown = points.findIndex((point) => point.start >= zoom.from);
      const next = cursor < 0 && Number.isFinite(by) ? firstShown : cursor + by;
      cursor = axes.clamp(next, 0, points.length - 1);
      zoom.include(middleOf(points[cursor]));
      view.redraw();
      view.point(x(middleOf(points[cursor])), y(points[cursor].typical));
    }),
    ...zoomKeys([zoom], () => [points[cursor] && middleOf(points[cursor])]),
    Enter: () => open(points[cursor]),
  });
  const legend = chartLegend(
    ...plot.series.map(({ paint, name }) => swatch(paint, name)),
    !plot.isByNumber && points.some((point) => point.stalls) ? swatch("wait", "stall") : null,
    ...levels.map(({ paint, label }) => lineSwatch(paint, label, "dashed")),
    points.some((point) => point.steps > 1 && point.longest !== null)
      ? element("span", { class: "quiet" }, "Where several share a point, the pale part reaches the longest.")
      : null,
  );
  return element("div", { "data-chart": key }, controls(scale.element, showAll, legend), view.canvas);
}
