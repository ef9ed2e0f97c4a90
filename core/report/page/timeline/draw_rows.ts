// Draws the rows that are in view, with their names.
import { type Context, fitted, font, textWidth } from "../base/canvas";
import { colour } from "../base/theme";
import { bytes, count } from "../base/units";
import { blamed } from "../report/profile";
import { overlap } from "./bars";
import { drawBars } from "./draw_bars";
import { type Curve, criticalPath, evidence, type HeldRank } from "./held";
import { hatching } from "./paints";
import type { Row } from "./rows";
import { view } from "./view";

const [leastLeft, mostLeft] = [150, 320];
const indent = 22;

// The width that the names of all rows need.
export function widthOfNames(context: Context, rows: Row[]): number {
  const needed = rows.map(({ heading, title, isHead }) =>
    isHead ? 0 : indent + textWidth(context, heading) + textWidth(context, title) + 20,
  );
  return Math.ceil(Math.min(Math.max(leastLeft, ...needed), mostLeft, view.width / 3));
}

export function curveValue({ unit }: Curve, value: number): string {
  if (unit.startsWith("bytes")) return bytes(value) + unit.slice("bytes".length);
  const number = value >= 100 ? count(value) : String(Number(value.toPrecision(3)));
  return unit === "percent" || unit === "%" ? `${number}%` : `${number} ${unit}`.trim();
}

function drawCurve(context: Context, curve: Curve, top: number, height: number): void {
  context.fillStyle = colour("curve");
  const drawn = { from: -Infinity, tall: 0 };
  curve.bars.within(view.span, (place) => {
    const from = Math.max(Math.round(view.x(curve.bars.start[place])), view.left);
    const to = Math.min(Math.round(view.x(curve.bars.end[place])), view.width);
    const tall = ((height - 3) * curve.values[place]) / curve.most;
    // Points that share a pixel show their highest.
    if (from === drawn.from && to <= from + 1 && tall <= drawn.tall) return;
    context.fillRect(from, top + height - 1 - tall, Math.max(to - from, 1), tall);
    drawn.from = from;
    drawn.tall = tall;
  });
  context.font = font(11);
  context.fillStyle = colour("text");
  context.textAlign = "right";
  context.fillText(`0 to ${curveValue(curve, curve.most)}`, view.width - 4, top + height / 2 + 2);
  context.textAlign = "left";
}

export function headText({ heading, owner }: Row): string {
  const marked = evidence[view.finding ?? -1];
  if (!marked?.peer || marked.peer !== owner) return heading;
  if (blamed.has(marked.peer.rank.rank)) return `${heading}, which another finding blames`;
  return `${heading}, ${marked.sign === "standstill" ? "which is not blamed" : "a healthy peer"}`;
}

function drawName(context: Context, row: Row): void {
  const top = view.y(row);
  const middle = top + row.height / 2 + 1;
  const { isHead } = row;
  if (isHead || row === view.cursor) {
    context.fillStyle = colour(row === view.cursor ? "cursor" : "panel");
    context.fillRect(0, top, isHead ? view.width : view.left - 2, row.height);
  }
  context.fillStyle = colour("line");
  if (row.heading) context.fillRect(isHead ? 0 : indent, top, view.width, isHead ? 1 : 0.5);
  context.font = font(12, isHead);
  context.fillStyle = colour(isHead && row.owner && blamed.has(row.owner.rank.rank) ? "alarm" : "text");
  if (row.toggle) context.fillText(row.toggle.isOpen ? "\u25be" : "\u25b8", isHead ? 3 : indent - 11, middle);
  if (isHead) {
    context.fillText(fitted(context, headText(row), view.width - 20), 15, middle);
    return;
  }
  const title = fitted(context, row.title, view.left - indent - (row.heading ? 60 : 6));
  context.fillText(
    fitted(context, row.heading, view.left - indent - textWidth(context, title) - 12),
    indent,
    middle,
  );
  context.fillStyle = colour("quiet");
  context.textAlign = "right";
  context.fillText(title, view.left - 6, middle);
  context.textAlign = "left";
}

// Covers the time in which a rank's events are not held, where its GPU would seem idle.
function drawMissing(context: Context, owner: HeldRank, rows: Row[]): void {
  const own = rows.filter((row) => row.owner === owner && !row.isHead);
  if (own.length === 0 || owner.mergedElsewhere !== null) return;
  const [top, last] = [view.y(own[0]), own[own.length - 1]];
  const height = view.y(last) + last.height - top;
  const edges = [-Infinity, ...owner.spans.flatMap(({ start, end }) => [start, end]), Infinity];
  const hatch = hatching(context, colour("line"));
  for (let at = 0; at < edges.length; at += 2) {
    const [from, to] = [Math.max(view.x(edges[at]), view.left), Math.min(view.x(edges[at + 1]), view.width)];
    if (to <= from) continue;
    for (const paint of [colour("page"), hatch]) {
      context.fillStyle = paint;
      context.fillRect(from, top, to - from, height);
    }
    const words = "not in this page";
    context.fillStyle = colour("quiet");
    context.font = font();
    if (to - from > textWidth(context, words) + 16) context.fillText(words, from + 8, top + height / 2);
  }
}

function explainEmptyPath(context: Context, row: Row): void {
  if (criticalPath.some((part) => overlap(part, view.span) > 0)) return;
  context.font = font(11);
  context.fillStyle = colour("quiet");
  context.fillText("It is worked out for the typical step.", view.left + 3, view.y(row) + row.height / 2 + 1);
}

export function drawRows(context: Context, rows: Row[]): void {
  drawBars(context, rows);
  for (const row of rows) {
    if (row.curve) drawCurve(context, row.curve, view.y(row), row.height);
    if (row.lane?.kind === "path") explainEmptyPath(context, row);
  }
  for (const owner of new Set(rows.map((row) => row.owner))) {
    if (owner) drawMissing(context, owner, rows);
  }
  for (const row of rows) drawName(context, row);
}
