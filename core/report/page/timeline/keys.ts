// What the keys do in the timeline.
import { spanOf } from "./held";
import { relationsOf } from "./relations";
import { fixedRows } from "./rows";
import { goToMatch } from "./search";
import { view } from "./view";

const middle = () => (view.span.start + view.span.end) / 2;
const chosenSpan = () => (view.picked ? spanOf(view.picked) : view.measure?.span);

// The middle of what is selected, if that is in view.
function focusTime(): number {
  const { start, end } = chosenSpan() ?? view.span;
  const [from, to] = [Math.max(start, view.span.start), Math.min(end, view.span.end)];
  return from <= to ? (from + to) / 2 : middle();
}

function moveAlong(direction: number): void {
  const { picked } = view;
  const lane =
    picked?.lane ?? view.cursor?.lane ?? view.rows.find((row) => row.lane?.kind === "stream")?.lane;
  const place = picked ? picked.place + direction : lane?.bars.nearest(middle());
  if (lane && typeof place === "number" && place >= 0 && place < lane.bars.length) view.goTo({ lane, place });
}

function moveAcross(direction: number): void {
  const rows = [...fixedRows, ...view.rows];
  const row = view.cursor ? rows[rows.indexOf(view.cursor) + direction] : view.rows[0];
  if (!row) return;
  const place = row.lane?.bars.nearest(focusTime(), (view.span.end - view.span.start) / 2);
  view.pick(row.lane && typeof place === "number" ? { lane: row.lane, place } : null);
  view.cursor = row;
  view.scrollTo(row);
}

function toggleAtCursor(): void {
  const before = view.rows.slice(0, view.cursor ? view.rows.indexOf(view.cursor) + 1 : 0);
  const toggle = before.reverse().find((row) => row.heading)?.toggle;
  if (toggle) view.toggle(toggle.id);
}

function measureSelection(): void {
  const span = chosenSpan() ?? view.span;
  view.pick(null);
  view.measure = { span: { start: Math.round(span.start), end: Math.round(span.end) }, rows: null };
}

function followArrow(): void {
  const [first] = view.picked ? relationsOf(view.picked) : [];
  if (first) view.goTo(first.other);
}

function clear(): void {
  if (!view.picked && !view.measure) view.finding = null;
  view.pick(null);
}

const tenth = () => (view.span.end - view.span.start) / 10;

// Each with its keys and what the help says of them.
export const keyActions: [keys: string[], shown: string, help: string, act: (key: string) => void][] = [
  [
    ["w", "+", "=", "s", "-"],
    "W, S or +, \u2212",
    "zoom in and out",
    (key) => view.zoom("s-".includes(key) ? 2 : 0.5, focusTime()),
  ],
  [["a", "d"], "A, D", "move left and right", (key) => view.pan(key === "a" ? -tenth() : tenth())],
  [
    ["arrowleft", "arrowright"],
    "\u2190, \u2192",
    "select the previous or the next event of the row",
    (key) => moveAlong(key === "arrowleft" ? -1 : 1),
  ],
  [
    ["arrowup", "arrowdown"],
    "\u2191, \u2193",
    "go to the row above or below",
    (key) => moveAcross(key === "arrowup" ? -1 : 1),
  ],
  [["enter"], "Enter", "open or close the rank, GPU or thread", toggleAtCursor],
  [
    ["f"],
    "F",
    "fit the selection, or else everything",
    () => view.show(chosenSpan() ?? view.whole, chosenSpan() ? 0.25 : 0.01),
  ],
  [["m"], "M", "measure the time of the selection on all rows", measureSelection],
  [["l"], "L", "follow the selection's first arrow", followArrow],
  [["n", "p"], "N, P", "go to the next or the previous match", (key) => goToMatch(key === "n" ? 1 : -1)],
  [["/"], "/", "search", () => document.getElementById("search")?.focus()],
  [["escape"], "Esc", "clear the selection, and then the marks", clear],
];

export function listenToKeys(canvas: HTMLCanvasElement): void {
  canvas.addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    const action = keyActions.find(([keys]) => keys.includes(key));
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action[3](key);
    view.changed();
  });
}
