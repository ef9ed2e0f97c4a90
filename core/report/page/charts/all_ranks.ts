// How each rank's GPU time divides, with one column for each, where there are too many for a row each.
import { sum } from "d3-array";
import { scaleLinear } from "d3-scale";
import { type Context, chart, font } from "../base/canvas";
import { type Part, sharesText } from "../base/shares";
import { colour } from "../base/theme";
import { partsOf, type Rank, rankName, ranks } from "../report/profile";
import { belowPlot, clamp, countTicks, drawAxes, labelsWithin, type Tick, upright } from "./axes";
import { keysAlong, onKeys } from "./choices";
import { marked } from "./marked";

export function allRanksChart(): HTMLElement {
  const x = scaleLinear().domain([-0.5, ranks.length - 0.5]);
  const y = scaleLinear();
  const slow = ranks.filter((rank) => marked.has(rank.rank));
  let cursor = -1;
  const drawRank = (context: Context, rank: Rank, leastWidth: number) => {
    const [from, to] = [rank.row - 0.5, rank.row + 0.5].map((edge) => Math.round(x(edge)));
    const width = Math.max(to - from > 5 ? to - from - 1 : to - from, leastWidth);
    const parts = Object.entries(partsOf(rank)) as [Part, number][];
    const total = sum(parts, ([, ns]) => ns);
    let below = 0;
    for (const [part, ns] of width > 0 && total > 0 ? parts : []) {
      context.fillStyle = colour(part);
      context.fillRect(
        leastWidth > to - from ? from - 1 : from,
        y(below + ns / total),
        width,
        y(0) - y(ns / total),
      );
      below += ns / total;
    }
  };
  const draw = (context: Context, width: number, height: number) => {
    const box = { left: 64, top: 34, right: width - 12, bottom: height - belowPlot };
    const labels = labelsWithin(context, width, height);
    x.range([box.left, box.right]);
    y.range([box.bottom, box.top]);
    const numbers = countTicks(0, ranks.length - 1, width / 110).map(
      ([row]): Tick => [row, `${ranks[row].rank}`],
    );
    const shares = [0, 0.5, 1].map((share): Tick => [share, `${100 * share}%`]);
    drawAxes(
      context,
      labels,
      box,
      { title: "rank", scale: x, ticks: numbers },
      { title: "share of its GPU's time", scale: y, ticks: shares },
    );
    for (const rank of ranks) drawRank(context, rank, 0);
    context.font = font(12, true);
    for (const rank of slow) {
      drawRank(context, rank, 3);
      const left = x(rank.row);
      labels.write(`\u25bc ${rankName(rank)}`, left - 5, box.top - 9, "alarm") ||
        labels.write(`${rankName(rank)} \u25bc`, left + 5, box.top - 9, "alarm", 1);
    }
    if (cursor >= 0) upright(context, "text", x(cursor), box.top, box.bottom);
  };
  const describe = (left: number) => {
    const isCursor = cursor >= 0 && left === x(cursor);
    const near = isCursor ? undefined : slow.find((rank) => Math.abs(x(rank.row) - left) <= 2);
    const rank: Rank | undefined = near ?? ranks[Math.round(x.invert(left))];
    return rank ? `${rankName(rank)} on ${rank.host}\n${sharesText(partsOf(rank))}` : "";
  };
  const view = chart(
    "Chart: the shares of all ranks. The left and right arrows move along it.",
    200,
    draw,
    describe,
  );
  onKeys(
    view.canvas,
    keysAlong((by) => {
      cursor = clamp(cursor + by, 0, ranks.length - 1);
      view.redraw();
      view.point(x(cursor), y(0.5));
    }),
  );
  return view.canvas;
}
