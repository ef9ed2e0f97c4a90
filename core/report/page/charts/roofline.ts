// The operators' FLOP/s against their FLOPs for each byte, below what the GPU can do.
import { extent, groups, least, sum } from "d3-array";
import { scaleLog } from "d3-scale";
import { type Context, chart, fitted, font } from "../base/canvas";
import { controls, element, note } from "../base/dom";
import { colour } from "../base/theme";
import { bytes, count, percent, time } from "../base/units";
import * as axes from "./axes";
import { chartLegend, choice, keysAlong, onKeys } from "./choices";
import type { Operator, RooflineData } from "./data";

const rateOf = (one: Operator) => (1e9 * one.flops) / one.ns;
const intensityOf = (one: Operator) => one.flops / one.bytes;
const plain = (value: number) => (value >= 1000 ? count(value) : String(Number(value.toPrecision(3))));

function rateText(rate: number): string {
  const power = axes.clamp(Math.floor(Math.log10(rate) / 3), 0, 5);
  return `${plain(rate / 1000 ** power)} ${["", "k", "M", "G", "T", "P"][power]}FLOP/s`;
}

// Each has a shape as well as a colour. Many corners make a circle.
const looks: Record<string, { paint: string; corners: number; sign: string }> = {
  matmul: { paint: "compute", corners: 24, sign: "\u25cf" },
  convolution: { paint: "transfer", corners: 5, sign: "\u2b1f" },
  attention: { paint: "copy", corners: 3, sign: "\u25b2" },
  other: { paint: "wait", corners: 4, sign: "\u25c6" },
};
const lookName = (one: Operator) => (one.class in looks ? one.class : "other");
const mostNamed = 10;

function operatorText(one: Operator, roofline: RooflineData): string {
  const byMemory = (roofline.bytes_per_second ?? NaN) * intensityOf(one);
  const roof = Math.min(byMemory, roofline.roofs[one.precision] ?? NaN);
  const limit = roof === byMemory ? "memory" : `${one.precision} arithmetic`;
  return [
    `${one.name} ${one.shapes}`,
    one.line,
    `${rateText(rateOf(one))}${one.precision ? ` in ${one.precision}` : ""}, at ${plain(intensityOf(one))} FLOP/byte`,
    Number.isNaN(roof)
      ? "Its roof is not known."
      : `${percent(rateOf(one) / roof)} of its roof, which ${limit} sets`,
    `${percent(one.ns / roofline.work_ns)} of the GPU's work; ${time(one.ns / one.calls)} a call`,
  ]
    .filter(Boolean)
    .join("\n");
}

function aboutRoofs({ gpus, roofs, bytes_per_second: bandwidth, points }: RooflineData): string {
  if (gpus.length > 1) return "The ranks have different GPUs, so no roof is drawn.";
  if (bandwidth === null)
    return `The peaks of ${gpus[0] ? `the ${gpus[0]}` : "this GPU"} are not known, so no roof is drawn.`;
  const isAbove = (one: Operator) =>
    rateOf(one) > Math.min(bandwidth * intensityOf(one), roofs[one.precision] ?? Infinity);
  const above =
    " A point lies above its roof if its data stays in the cache, or if it needs fewer FLOPs than are counted.";
  return `The roofs are from the data sheet of the ${gpus[0]}.${points.some(isAbove) ? above : ""}`;
}

export function rooflineChart(roofline: RooflineData): HTMLElement[] {
  const { points, bytes_per_second: bandwidth, work_ns: work } = roofline;
  if (points.length === 0)
    return [
      note(
        `There is no roofline, since ${roofline.has_shapes ? "no operator has known FLOPs and bytes" : "the operators have no shapes"}.`,
      ),
    ];
  const [x, y] = [scaleLog(), scaleLog()];
  let cursor = -1;
  const isChosen = (name: string) => ["all", name].includes(precision.value());
  const shown = () => points.filter((one) => isChosen(one.precision));
  const placeOf = (one: Operator) => [x(intensityOf(one)), y(rateOf(one))];
  const radiusOf = (one: Operator) => 3.5 + 26 * Math.sqrt(Math.min(one.ns / work, 0.5));

  const drawPoint = (context: Context, one: Operator, isCursor: boolean) => {
    const [[left, top], radius, { paint, corners }] = [placeOf(one), radiusOf(one), looks[lookName(one)]];
    context.beginPath();
    for (let corner = 0; corner < corners; corner++) {
      const angle = (2 * Math.PI * corner) / corners;
      context.lineTo(left + radius * Math.sin(angle), top - radius * Math.cos(angle));
    }
    context.closePath();
    context.fillStyle = colour(paint);
    context.globalAlpha = 0.65;
    context.fill();
    context.globalAlpha = 1;
    context.strokeStyle = colour(isCursor ? "text" : "page");
    context.lineWidth = isCursor ? 2 : 1;
    context.stroke();
  };
  const drawRoofs = (context: Context, labels: axes.Labels, box: axes.Box, roofs: [number, string[]][]) => {
    if (bandwidth === null) return;
    const [from, to] = [
      Math.max(x.domain()[0], y.domain()[0] / bandwidth),
      (roofs[0]?.[0] ?? y.domain()[1]) / bandwidth,
    ];
    const onSlope = (intensity: number) => [x(intensity), y(intensity * bandwidth)];
    axes.clipped(context, box, () => axes.stroke(context, "text", [onSlope(from), onSlope(to)]));
    // No label is to cross the slope.
    for (let left = x(from); left < Math.min(x(to), box.right); left += 12) {
      const top = onSlope(x.invert(left))[1];
      labels.reserve({ left, right: left, top: top - 1, bottom: top + 1 });
    }
    context.font = font(12, true);
    for (const [peak, names] of roofs) {
      const [left, top] = onSlope(peak / bandwidth);
      axes.stroke(context, "text", [
        [left, top],
        [box.right, top],
      ]);
      labels.reserve({ left, right: box.right, top, bottom: top + 1 });
      [-9, 10].some((away) =>
        labels.write(`${names.join(", ")}: ${rateText(peak)}`, box.right, top + away, "text", 1),
      );
    }
    [0.6, 0.8, 0.4].some((part) => {
      const [left, top] = onSlope(from * (to / from) ** part);
      return labels.write(`memory: ${bytes(bandwidth)}/s`, left - 8, top - 14, "text", 1);
    });
    context.font = font();
  };
  const draw = (context: Context, width: number, height: number) => {
    const box = { left: 96, top: 24, right: width - 12, bottom: height - axes.belowPlot };
    const labels = axes.labelsWithin(context, width, height);
    const operators = shown();
    const roofs = groups(Object.keys(roofline.roofs).filter(isChosen), (name) => roofline.roofs[name]).sort(
      ([a], [b]) => b - a,
    );
    const ridges = bandwidth === null ? [] : roofs.map(([peak]) => peak / bandwidth);
    const [left = 1, right = 1] = extent([...operators.map(intensityOf), ...ridges]);
    const [low = 1, high = 1] = extent([...operators.map(rateOf), ...roofs.map(([peak]) => peak)]);
    x.domain([left / 2, right * 5]).range([box.left, box.right]);
    y.domain([low / 2, high * 2.5]).range([box.bottom, box.top]);
    axes.drawAxes(
      context,
      labels,
      box,
      {
        title: "FLOPs for each byte of its tensors",
        scale: x,
        ticks: axes.logTicks(left / 2, right * 5, width / 70, plain),
      },
      { title: "achieved", scale: y, ticks: axes.logTicks(low / 2, high * 2.5, 12, rateText) },
    );
    const inside = new axes.Labels(context, box);
    for (const [place, one] of operators.entries()) {
      const [[at, top], radius] = [placeOf(one), radiusOf(one)];
      drawPoint(context, one, place === cursor);
      inside.reserve({
        left: at - radius + 4,
        right: at + radius - 4,
        top: top - radius,
        bottom: top + radius,
      });
    }
    drawRoofs(context, inside, box, roofs);
    for (const one of operators.slice(0, mostNamed)) {
      const [[at, top], away, name] = [
        placeOf(one),
        radiusOf(one) + 3,
        fitted(context, one.name.replace("aten::", ""), 260),
      ];
      const spots = [
        [away, 0, 0],
        [-away, 0, 1],
        [0, away + 6, 0.5],
        [0, -away - 6, 0.5],
      ];
      spots.some(([right, down, anchor]) => inside.write(name, at + right, top + down, "text", anchor));
    }
  };
  const describe = (left: number, top: number) => {
    const distance = (one: Operator) => Math.hypot(placeOf(one)[0] - left, placeOf(one)[1] - top);
    const near = shown().filter((one) => distance(one) <= radiusOf(one) + 4);
    const one =
      near.includes(shown()[cursor]) && distance(shown()[cursor]) === 0
        ? shown()[cursor]
        : least(near, distance);
    return one ? operatorText(one, roofline) : "";
  };
  const view = chart(
    "Roofline. The left and right arrows move among the operators, the costliest first.",
    440,
    draw,
    describe,
  );
  const names = [...new Set(points.map((one) => one.precision))].filter(Boolean);
  const precision = choice(
    "roofline.precision",
    "Precision",
    ["all", ...(names.length > 1 ? names : [])].map((name) => [name]),
    view.redraw,
  );
  onKeys(
    view.canvas,
    keysAlong((by) => {
      cursor = axes.clamp(cursor + by, 0, shown().length - 1);
      view.redraw();
      const [left, top] = placeOf(shown()[cursor]);
      view.point(left, top);
    }),
  );
  const entries = Object.entries(looks)
    .filter(([name]) => points.some((one) => lookName(one) === name))
    .map(([name, { paint, sign }]) =>
      element("span", {}, element("span", { style: `color: var(--${paint})` }, sign), ` ${name}`),
    );
  return [
    element(
      "div",
      { "data-chart": "roofline" },
      controls(precision.element, chartLegend(...entries)),
      view.canvas,
    ),
    note(
      `These operators have ${percent(sum(points, (one) => one.ns) / work)} of the GPU's work, and a larger point has more. ${aboutRoofs(roofline)}`,
    ),
  ];
}
