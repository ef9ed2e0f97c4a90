// What the pointer does in the timeline.
import { count, time } from "../base/units";
import { seconds, timeInOverview } from "./draw_axis";
import { curveValue } from "./draw_rows";
import { labelOf, type Picked, spanOf } from "./held";
import { axisHeight, fixedHeight, overviewHeight, type Row } from "./rows";
import { view } from "./view";

// In pixels. A press that moves less is a click, and a measurement begins and ends at an edge that is so near.
const leastDrag = 4;
const snapDistance = 5;

function pickedAt(x: number, row: Row | undefined): Picked | null {
  const place = x < view.left ? null : row?.lane?.bars.nearest(view.timeAt(x), 3 / view.scale);
  return row?.lane && typeof place === "number" ? { lane: row.lane, place } : null;
}

export function describePoint(x: number, y: number): string {
  const row = view.rowAt(y);
  if (!row) return "";
  if (x < view.left)
    return [row.lane?.group?.title ?? row.heading, row.lane?.title ?? row.title].filter(Boolean).join(": ");
  const point = row.curve?.bars.nearest(view.timeAt(x), 2 / view.scale);
  if (row.curve && typeof point === "number")
    return `${row.curve.title}: ${curveValue(row.curve, row.curve.values[point])}`;
  const picked = pickedAt(x, row);
  if (picked === null) return "";
  const { start, end } = spanOf(picked);
  const events = picked.lane.bars.count[picked.place];
  const others =
    events === 1
      ? ""
      : picked.lane.kind === "idle"
        ? " in short gaps"
        : ` and ${count(events - 1)} shorter, merged`;
  return `${labelOf(picked).name}${others}\n${time(events === 1 ? end - start : picked.lane.bars.busy[picked.place])}, at ${seconds(start)} s`;
}

function snapped(x: number, y: number): number {
  const at = view.timeAt(Math.min(Math.max(x, view.left), view.width));
  const bars = view.rowAt(y)?.lane?.bars;
  const place = bars?.nearest(at, snapDistance / view.scale);
  if (!bars || typeof place !== "number") return Math.round(at);
  const { start, end } = bars.span(place);
  const edge = at - start < end - at ? start : end;
  return Math.abs(edge - at) * view.scale <= snapDistance ? edge : Math.round(at);
}

function measureBetween(from: { time: number; row: Row | undefined }, x: number, y: number): void {
  const [start, end] = [from.time, snapped(x, y)].sort((a, b) => a - b);
  const last = view.rowAt(Math.max(y, fixedHeight)) ?? view.rows[view.rows.length - 1];
  const places = [from.row, last].map((row) => (row ? view.rows.indexOf(row) : -1)).sort((a, b) => a - b);
  view.pick(null);
  view.measure = { span: { start, end }, rows: places[0] < 0 ? null : [places[0], places[1]] };
}

function click(x: number, y: number): void {
  const row = view.rowAt(y);
  view.cursor = row ?? null;
  if (row?.toggle && (x < view.left || row.isHead)) view.toggle(row.toggle.id);
  else view.pick(pickedAt(x, row));
}

// While the pointer is down, the details wait.
export const drag = { isOn: false };

export function listenToPointer(canvas: HTMLCanvasElement): void {
  canvas.addEventListener("pointerdown", (down) => {
    if (down.button > 1) return;
    const [x, y] = [down.offsetX, down.offsetY];
    const from = { time: snapped(x, y), row: y < fixedHeight ? undefined : view.rowAt(y) };
    const grabbed = view.timeAt(x);
    const inOverview = y < overviewHeight && x >= view.left;
    const pans = down.shiftKey || down.button === 1 || down.pointerType === "touch";
    const follow = (event: PointerEvent) => {
      drag.isOn ||= inOverview || Math.abs(event.offsetX - x) >= leastDrag;
      if (!drag.isOn) return;
      if (inOverview) view.pan(timeInOverview(event.offsetX) - (view.span.start + view.span.end) / 2);
      else if (pans) view.pan(grabbed - view.timeAt(event.offsetX));
      else measureBetween(from, event.offsetX, event.offsetY);
      view.changed();
    };
    const release = (event: PointerEvent) => {
      listening.abort();
      if (!drag.isOn && event.type === "pointerup" && y >= overviewHeight + axisHeight) click(x, y);
      drag.isOn = false;
      view.changed();
    };
    const listening = new AbortController();
    canvas.setPointerCapture(down.pointerId);
    canvas.addEventListener("pointermove", follow, listening);
    canvas.addEventListener("pointerup", release, listening);
    canvas.addEventListener("pointercancel", release, listening);
    follow(down);
  });
  canvas.addEventListener("dblclick", (event) => {
    if (event.offsetX < view.left) return;
    if (view.picked) view.show(spanOf(view.picked), 0.25);
    else view.zoom(0.4, view.timeAt(event.offsetX));
    view.changed();
  });
  canvas.addEventListener(
    "wheel",
    (event) => {
      const zooms = event.ctrlKey || event.metaKey;
      const sideways = event.shiftKey
        ? event.deltaX || event.deltaY
        : Math.abs(event.deltaX) > Math.abs(event.deltaY)
          ? event.deltaX
          : 0;
      if (!zooms && sideways === 0) return;
      event.preventDefault();
      if (zooms)
        view.zoom(
          Math.exp(Math.max(-1, Math.min(1, event.deltaY / 200))),
          view.timeAt(Math.max(event.offsetX, view.left)),
        );
      else view.pan(sideways / view.scale);
      view.changed();
    },
    { passive: false },
  );
}
