// Draws what stays above the rows: the whole window with the part in view, and the time.
import { ticks } from "d3-array";
import { type Context, font, textWidth } from "../base/canvas";
import { colour } from "../base/theme";
import type { Span } from "../report/profile";
import { detail, evidence, held } from "./held";
import { axisHeight, overviewHeight } from "./rows";
import { view } from "./view";

export function timeInOverview(x: number): number {
  return (
    view.whole.start + ((x - view.left) * (view.whole.end - view.whole.start)) / (view.width - view.left)
  );
}

function drawOverview(context: Context): void {
  const { whole, left, width } = view;
  const xOf = (time: number) =>
    Math.min(
      Math.max(left + ((time - whole.start) * (width - left)) / (whole.end - whole.start), left),
      width - 2,
    );
  const box = ({ start, end }: Span, inset: number) =>
    [xOf(start), inset, Math.max(xOf(end) - xOf(start), 2), overviewHeight - 2 * inset] as const;
  const isAllInDetail = held.every((owner) => owner.mergedElsewhere === 0);
  const marked = evidence[view.finding ?? -1]?.typical;
  const fills: [string, Span[]][] = [
    ["panel", [whole]],
    ["curve", isAllInDetail ? [whole] : detail],
    ["alarm", marked ? [marked] : []],
  ];
  for (const [paint, spans] of fills) {
    context.fillStyle = colour(paint);
    for (const span of spans) context.fillRect(...box(span, 3));
  }
  context.strokeStyle = colour("text");
  context.strokeRect(...box(view.span, 1.5));
}

// With as many decimals as a difference of `step` needs.
export function seconds(ns: number, step = 1000): string {
  return (ns / 1e9).toFixed(Math.min(Math.max(0, 9 - Math.floor(Math.log10(step) + 1e-9)), 9));
}

export function drawAxis(context: Context): void {
  drawOverview(context);
  const middle = overviewHeight + axisHeight / 2;
  context.font = font(11);
  context.fillStyle = colour("quiet");
  const times = ticks(view.span.start, view.span.end, Math.max((view.width - view.left) / 130, 2));
  for (const tick of times) {
    const [x, text] = [view.x(tick), seconds(tick, (times[1] ?? tick + 1) - times[0])];
    context.fillRect(x, middle - 2, 1, axisHeight / 2 + 2);
    if (x + 4 + textWidth(context, text) < view.width) context.fillText(text, x + 4, middle + 1);
  }
  context.textAlign = "right";
  context.fillText("whole window", view.left - 6, overviewHeight / 2 + 1);
  context.fillText("seconds from launch", view.left - 6, middle + 1);
  context.textAlign = "left";
}
