// Draws what lies under and over the rows: the edges of steps, the critical path, a finding, the selection and its arrows.
import { type Context, font, textWidth } from "../base/canvas";
import { colour } from "../base/theme";
import { time } from "../base/units";
import type { Span } from "../report/profile";
import { headText } from "./draw_rows";
import { criticalPath, type Evidence, evidence, type HeldRank, type Picked, spanOf, steps } from "./held";
import { relationsOf } from "./relations";
import { fixedHeight, type Row } from "./rows";
import { type Measure, view } from "./view";

const mostArrows = 200;
// Closer edges of steps would hide the events.
const leastStepWidth = 40;

const isInView = ({ start, end }: Span) => end >= view.span.start && start <= view.span.end;

// Its left edge and its width, cut to a little beyond the canvas.
function across({ start, end }: Span, least = 1): [number, number] {
  const left = Math.max(view.x(start), view.left - 4);
  return [left, Math.max(Math.min(view.x(end), view.width + 4) - left, least)];
}

function down(rows: Row[]): [number, number] {
  const last = rows[rows.length - 1];
  return [view.y(rows[0]), view.y(last) + last.height - view.y(rows[0])];
}

const rowsOfRank = (owner: HeldRank | null) => view.rows.filter((row) => row.owner === owner);

// Centred on the span where there is room, and not left of `least`.
function drawTag(context: Context, text: string, span: Span, top: number, paint: string, least = 0): void {
  context.font = font(12, true);
  const [[left, size], width] = [across(span), textWidth(context, text) + 10];
  const x = Math.min(Math.max(left + (size - width) / 2, least, view.left), view.width - width);
  context.fillStyle = colour(paint);
  context.fillRect(x, top, width, 17);
  context.fillStyle = colour("page");
  context.fillText(text, x + 5, top + 9);
}

function drawStepEdges(context: Context): void {
  context.fillStyle = `${colour("quiet")}70`;
  for (const step of steps) {
    if (!isInView(step) || (step.end - step.start) * view.scale < leastStepWidth) continue;
    for (const edge of [step.start, step.end].filter((one) => one >= view.span.start))
      context.fillRect(Math.round(view.x(edge)), fixedHeight, 1, view.height);
  }
}

// A line along the top of the rank that the path is on.
function drawPath(context: Context): void {
  const heads = new Map(
    view.rows.flatMap((row) => (row.owner && row.isHead ? [[row.owner.rank.rank, row]] : [])),
  );
  context.fillStyle = colour("text");
  for (const part of criticalPath) {
    const head = heads.get(part.rank);
    const [left, width] = across(part, 0);
    if (head && isInView(part)) context.fillRect(left, view.y(head) + head.height - 3, width, 2);
  }
}

// Under the bars, whose colours have to stay true.
function drawInstances(context: Context, { owner, instances }: Evidence): void {
  const own = rowsOfRank(owner).slice(1);
  if (own.length === 0) return;
  const [top, height] = down(own);
  context.fillStyle = `${colour("alarm")}24`;
  for (const [left, width] of instances.filter(isInView).map((span) => across(span, 0)))
    context.fillRect(left, top, width, height);
}

function drawEvidence(context: Context, { owner, peer, instances, typical }: Evidence): void {
  const own = rowsOfRank(owner).slice(1);
  if (typical === null || own.length === 0) return;
  const [top, height] = down(own);
  context.fillStyle = colour("alarm");
  for (const span of instances.filter(isInView))
    context.fillRect(across(span)[0], top - 1, across(span)[1], 3);
  if (!isInView(typical)) return;
  const [left, width] = across(typical, 2);
  context.strokeStyle = colour("alarm");
  context.lineWidth = 1.5;
  context.strokeRect(left, top, width, height);
  context.setLineDash([4, 3]);
  const below = peer && view.front[1] === peer ? rowsOfRank(peer).slice(1) : [];
  if (below.length > 0) context.strokeRect(left, down(below)[0], width, down(below)[1]);
  context.setLineDash([]);
  context.font = font(12, true);
  const afterName = textWidth(context, headText(rowsOfRank(owner)[0])) + 24;
  drawTag(
    context,
    typical.end > typical.start ? time(typical.end - typical.start) : "here",
    typical,
    top - 19,
    "alarm",
    afterName,
  );
}

function drawArrow(context: Context, [fromX, fromY]: number[], [toX, toY]: number[]): void {
  const [side, heading] = [toX >= fromX - 1 ? 1 : -1, toY > fromY ? 1 : -1];
  const bend = Math.min(Math.abs(toY - fromY) / 2, 40);
  const path = new Path2D();
  path.moveTo(fromX, fromY);
  path.bezierCurveTo(fromX + 6 * side, fromY + bend * heading, toX, toY - 2 * bend * heading, toX, toY);
  path.moveTo(toX - 4, toY - 7 * heading);
  path.lineTo(toX, toY);
  path.lineTo(toX + 4, toY - 7 * heading);
  for (const [paint, width] of [
    ["page", 3.5],
    ["text", 1.5],
  ] as const) {
    context.strokeStyle = colour(paint);
    context.lineWidth = width;
    context.stroke(path);
  }
}

// The start of an event, on the row of its rank if its own is closed.
function pointOf(picked: Picked): number[] {
  const row = view.rowOf(picked.lane) ?? rowsOfRank(picked.lane.group?.owner ?? null)[0];
  return [Math.min(Math.max(view.x(spanOf(picked).start), -1e4), 1e4), view.y(row) + row.height / 2];
}

function outline(context: Context, picked: Picked, thickness: number): void {
  const row = view.rowOf(picked.lane);
  if (!row || !isInView(spanOf(picked))) return;
  const [left, width] = across(spanOf(picked), 2);
  context.strokeStyle = colour("text");
  context.lineWidth = thickness;
  context.strokeRect(left, view.y(row) + 1, width, row.height - 2);
}

function drawPicked(context: Context, picked: Picked): void {
  for (const { other, leads } of relationsOf(picked).slice(0, mostArrows)) {
    outline(context, other, 1);
    drawArrow(context, pointOf(leads ? picked : other), pointOf(leads ? other : picked));
  }
  outline(context, picked, 2.5);
}

function drawMeasure(context: Context, { span, rows }: Measure): void {
  if (!isInView(span)) return;
  const [left, width] = across(span);
  const [top, height] = rows ? down(view.rows.slice(rows[0], rows[1] + 1)) : [fixedHeight, view.height];
  context.fillStyle = `${colour("link")}30`;
  context.fillRect(left, top, width, height);
  context.fillStyle = colour("link");
  for (const x of [left, left + width]) context.fillRect(x - 0.5, fixedHeight, 1, view.height);
  drawTag(context, time(span.end - span.start), span, fixedHeight + 2, "link");
}

function clippedTo(context: Context, top: number, draw: () => void): void {
  context.save();
  context.beginPath();
  context.rect(view.left, top, view.width, view.height);
  context.clip();
  draw();
  context.restore();
}

export function drawBackdrop(context: Context): void {
  const marked = evidence[view.finding ?? -1];
  clippedTo(context, fixedHeight, () => {
    drawStepEdges(context);
    if (marked) drawInstances(context, marked);
  });
}

export function drawMarks(context: Context): void {
  const { picked, measure } = view;
  const marked = evidence[view.finding ?? -1];
  clippedTo(context, fixedHeight, () => {
    drawPath(context);
    if (marked) drawEvidence(context, marked);
    if (measure) drawMeasure(context, measure);
  });
  if (picked) clippedTo(context, picked.lane.group ? fixedHeight : 0, () => drawPicked(context, picked));
}
