// What the reader sees and has chosen in the timeline. Whoever changes it calls `changed`.
import { bisector } from "d3-array";
import { ranks, type Span } from "../report/profile";
import { detail, type HeldRank, type Lane, type Picked, spanOf } from "./held";
import { deepFramesId, fixedHeight, fixedRows, isOpenAtFirst, type Row, rankId, rowsOf } from "./rows";

export interface Measure {
  span: Span;
  // The places of its first and its last row; null for all rows.
  rows: [number, number] | null;
}

const shortestView = 200;

function wholeSpan(): Span {
  const worked = ranks.flatMap(({ work_start_ns: start, work_ns }) =>
    start === null ? [] : [{ start, end: start + work_ns }],
  );
  return [...worked, ...detail].reduce(
    (whole, span) => ({ start: Math.min(whole.start, span.start), end: Math.max(whole.end, span.end) }),
    { start: Infinity, end: -Infinity },
  );
}

class View {
  readonly whole = wholeSpan();
  span = this.whole;
  // The ranks that have been brought to the top.
  front: HeldRank[] = [];
  toggled = new Set<string>();
  rows: Row[] = rowsOf([], this.toggled);
  scroll = 0;
  // At most one of these two is set.
  picked: Picked | null = null;
  measure: Measure | null = null;
  // The row that the keyboard is in.
  cursor: Row | null = null;
  // The place of the finding that is marked.
  finding: number | null = null;
  // By label; null if nothing is searched for.
  matches: boolean[] | null = null;
  // Of the canvas, in pixels. The events begin at `left`.
  left = 200;
  width = 1000;
  height = 500;
  private readonly listeners: (() => void)[] = [];

  onChange(listener: () => void): void {
    this.listeners.push(listener);
  }

  changed(): void {
    for (const listener of this.listeners) listener();
  }

  get scale(): number {
    return Math.max(this.width - this.left, 1) / (this.span.end - this.span.start);
  }

  x(time: number): number {
    return this.left + (time - this.span.start) * this.scale;
  }

  timeAt(x: number): number {
    return this.span.start + (x - this.left) / this.scale;
  }

  y(row: Row): number {
    return row.owner === null ? row.top : fixedHeight + row.top - this.scroll;
  }

  get rowsHeight(): number {
    const last = this.rows.at(-1);
    return last ? last.top + last.height : 0;
  }

  rowAt(y: number): Row | undefined {
    if (y < fixedHeight) return fixedRows.find((row) => y >= row.top && y < row.top + row.height);
    return this.rows[
      bisector((row: Row) => row.top + row.height).right(this.rows, y - fixedHeight + this.scroll)
    ];
  }

  rowOf(lane: Lane): Row | undefined {
    return (lane.group ? this.rows : fixedRows).find((row) => row.lane === lane);
  }

  // `margin` is the part of its length that is added on each side.
  show(span: Span, margin = 0): void {
    const longest = 1.2 * (this.whole.end - this.whole.start) + shortestView;
    const length = Math.min(Math.max((span.end - span.start) * (1 + 2 * margin), shortestView), longest);
    const middle = Math.min(Math.max((span.start + span.end) / 2, this.whole.start), this.whole.end);
    this.span = { start: middle - length / 2, end: middle + length / 2 };
  }

  zoom(factor: number, around = (this.span.start + this.span.end) / 2): void {
    const length = this.span.end - this.span.start;
    const limited = Math.max(factor, shortestView / length);
    this.show({
      start: around + (this.span.start - around) * limited,
      end: around + (this.span.end - around) * limited,
    });
  }

  pan(time: number): void {
    this.show({ start: this.span.start + time, end: this.span.end + time });
  }

  arrange(front = this.front): void {
    const before = this.cursor;
    this.front = front;
    this.rows = rowsOf(front, this.toggled);
    const isSame = (row: Row) =>
      row.owner === before?.owner &&
      row.lane === before.lane &&
      row.curve === before.curve &&
      row.isHead === before.isHead &&
      row.heading === before.heading;
    this.cursor = [...fixedRows, ...this.rows].find(isSame) ?? null;
    if (this.measure) this.measure = { span: this.measure.span, rows: null };
  }

  toggle(ids: string): void {
    for (const id of ids.split(" ")) {
      if (!this.toggled.delete(id)) this.toggled.add(id);
    }
    this.arrange();
  }

  // Opens what hides the lane.
  open(lane: Lane): void {
    const { group } = lane;
    if (group === null) return;
    for (const [what, id] of [[group.owner, rankId(group.owner)] as const, [group, group.id] as const]) {
      const isClosed = isOpenAtFirst(what, this.front) === this.toggled.has(id);
      if (isClosed && !this.rowOf(lane)) this.toggle(id);
    }
    if (lane.kind === "frames" && !this.rowOf(lane)) this.toggle(deepFramesId(group));
  }

  scrollTo(row: Row): void {
    if (row.owner === null) return;
    this.scroll = Math.max(
      Math.min(this.scroll, row.top),
      row.top + row.height - (this.height - fixedHeight),
    );
  }

  pick(picked: Picked | null): void {
    this.picked = picked;
    this.measure = null;
    if (picked && !this.rowOf(picked.lane)) this.open(picked.lane);
    if (picked) this.cursor = this.rowOf(picked.lane) ?? null;
  }

  // Picks it, and moves no more than it takes to see it.
  goTo(picked: Picked): void {
    this.pick(picked);
    if (this.cursor) this.scrollTo(this.cursor);
    const { start, end } = spanOf(picked);
    const length = this.span.end - this.span.start;
    if (end < this.span.start || start > this.span.end)
      this.pan((start + Math.min(end, start + length)) / 2 - (this.span.start + length / 2));
  }
}

export const view = new View();
