// Every rank in every step, as one picture.
import { greatest, range } from "d3-array";
import { chart } from "../base/canvas";
import { button, controls, element, fill, note, replace } from "../base/dom";
import { type Parts, sharesText } from "../base/shares";
import { count, time } from "../base/units";
import { type Reveal, rankName, ranks } from "../report/profile";
import { belowPlot, clamp } from "./axes";
import { choice, keysAlong, onKeys, whenNear } from "./choices";
import type { HeatData } from "./data";
import { aboveHeat, type Cell, HeatPicture, thinnestStripe } from "./heat_picture";
import {
  heatParts,
  heatValues,
  hottestOf,
  measures,
  ordersOf,
  peerGroups,
  unpackedShares,
} from "./heat_values";
import { marked } from "./marked";
import { addBrush, leastDrag, Zoom, zoomKeys } from "./zoom";

function partsAt(heat: HeatData, shares: Uint8Array, row: number, column: number): Parts {
  const [compute, transfer, wait, copy, idle] = heatParts.map(
    (_, part) => shares[(part * heat.rows.length + row) * heat.columns.length + column],
  );
  return ranks[heat.rows[row]].wait_ns === null
    ? { compute, communication: transfer + wait, transfer: 0, wait: 0, copy, idle }
    : { compute, communication: 0, transfer, wait, copy, idle };
}

// Where communication is not told as waiting and transfer, neither has a map.
function measuresFor(heat: HeatData): string[][] {
  const isSplit = heat.rows.some((row) => ranks[row].wait_ns);
  return Object.entries(measures)
    .filter(([name]) =>
      name === "slower" ? heat.rows.length > 1 : isSplit || !["wait", "transfer"].includes(name),
    )
    .map(([name, { label }]) => [name, label]);
}

function adviceFor(heat: HeatData): string {
  const peers = peerGroups(heat).length > 1 ? "A rank's peers are those of its pipeline stage. " : "";
  const stripes =
    "A stripe is a rank that is always slow, and scattered spots are ranks that pause in turn. ";
  return `${heat.rows.length > 1 ? stripes : ""}${peers}Drag to zoom, and click a cell to see it in the timeline.`;
}

export function addHeatMap(heat: HeatData, reveal: Reveal): void {
  let shares: Uint8Array | null = null;
  const redraw = () => {
    showAll.hidden = columns.isWhole && lines.isWhole;
    view.redraw();
  };
  const columns = new Zoom("heat.steps", [0, heat.columns.length], 4, redraw);
  const lines = new Zoom("heat.ranks", [0, heat.rows.length], 2, redraw);
  const picture = new HeatPicture(heat, columns, lines);
  const { x, y } = picture;
  const orders = ordersOf(heat);
  const scaleText = element("span", { class: "quiet", "data-scale": "" });
  const arrange = () => {
    picture.groups = orders.get(order.value()) ?? [];
    picture.order = picture.groups.flatMap((group) => group.rows);
    redraw();
  };
  const paint = () => {
    if (shares === null) return;
    picture.values = heatValues(heat, shares, measure.value());
    picture.hottest = hottestOf(heat, picture.values);
    replace(
      scaleText,
      "0",
      element("span", { class: "heat-scale" }),
      `${time(picture.hottest)} a step, or more`,
    );
    redraw();
  };
  const measure = choice("heat.colour", "Colour", measuresFor(heat), paint);
  const order = choice(
    "heat.order",
    "Order by",
    [...orders.keys()].map((name) => [name]),
    arrange,
  );

  const centreOf = (cell: Cell) => [x(cell.column + 0.5), y(cell.line + 0.5)];
  // Of the cells under the pointer, the one that gives the pixel its colour.
  const cellAt = (left: number, top: number): Cell | undefined => {
    if (picture.cursor && `${centreOf(picture.cursor)}` === `${[left, top]}`) return picture.cursor;
    const within = (zoom: Zoom, scale: typeof x, at: number, leastSize: number) => {
      const slack = scale(1) - scale(0) < leastSize ? leastSize : 0;
      const [from, to] = [at - slack, at + slack].map((edge) => Math.floor(scale.invert(edge)));
      return range(Math.max(from, zoom.from), Math.min(to + 1, zoom.to));
    };
    const near = within(lines, y, top, thinnestStripe).flatMap((line) =>
      within(columns, x, left, 2).map((column) => ({ line, column })),
    );
    return greatest(near, (cell: Cell) => picture.valueAt(cell) || 0);
  };
  const describe = (left: number, top: number) => {
    const cell = cellAt(left, top);
    if (!cell || !shares) return "";
    const [rank, row, value] = [picture.rankAt(cell.line), picture.order[cell.line], picture.valueAt(cell)];
    const [first, steps, , , length] = heat.columns[cell.column];
    const group = order.value() === "node" ? "" : picture.groups.find((one) => one.rows.includes(row))?.label;
    const which = steps > 1 ? `steps ${count(first)} to ${count(first + steps - 1)}` : `step ${count(first)}`;
    const head = `${rankName(rank)} on ${rank.host}${group ? `, ${group}` : ""}\n${which}: ${time(length / steps)}`;
    if (Number.isNaN(value)) return `${head}\nThe rank has no GPU work here.`;
    return `${head}${steps > 1 ? " each" : ""}\n${measures[measure.value()].label}: ${time(Math.round(value))}\n${sharesText(
      partsAt(heat, shares, row, cell.column),
    )}`;
  };
  const view = chart(
    "Heat map of ranks and steps. The arrows move, plus and minus zoom, and Enter shows that step in the timeline.",
    aboveHeat + clamp(heat.rows.length * 24, 36, 512) + belowPlot,
    (context, width, height) => picture.draw(context, width, height),
    describe,
  );
  const open = (cell?: Cell | null) => {
    if (!cell) return;
    const [, , start, end] = heat.columns[cell.column];
    reveal({ span: { start, end }, rank: picture.rankAt(cell.line).rank });
  };
  const move = (down: number, right: number) => {
    const { cursor } = picture;
    const firstBlamed = picture.order.findIndex((row) => marked.has(ranks[heat.rows[row]].rank));
    const next = cursor
      ? {
          line: clamp(cursor.line + down, 0, heat.rows.length - 1),
          column: clamp(cursor.column + right, 0, heat.columns.length - 1),
        }
      : { line: lines.isWhole ? Math.max(firstBlamed, 0) : lines.from, column: columns.from };
    picture.cursor = next;
    lines.include(next.line + 0.5);
    columns.include(next.column + 0.5);
    redraw();
    const [left, top] = centreOf(next);
    view.point(left, top);
  };
  const zooming = zoomKeys([columns, lines], () => [picture.cursor?.column, picture.cursor?.line]);
  const showAll = button("Show all", zooming["0"]);
  onKeys(view.canvas, {
    ...keysAlong((by) => move(0, by)),
    ...zooming,
    ArrowUp: () => move(-1, 0),
    ArrowDown: () => move(1, 0),
    Enter: () => open(picture.cursor),
  });
  addBrush(view.canvas, {
    hasHeight: true,
    click: (left, top) => open(cellAt(left, top)),
    select: ({ left, right, top, bottom }) => {
      if (right - left >= leastDrag) columns.show(x.invert(left), x.invert(right));
      if (bottom - top >= 2 * leastDrag || right - left < leastDrag)
        lines.show(y.invert(top), y.invert(bottom));
    },
  });
  fill(
    "heat",
    controls(measure.element, scaleText, order.element, showAll),
    view.canvas,
    note(adviceFor(heat)),
  );
  arrange();
  whenNear(view.canvas, async () => {
    shares = await unpackedShares(heat);
    paint();
  });
}
