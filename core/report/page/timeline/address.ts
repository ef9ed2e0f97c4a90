// Keeps the timeline's view in the page's address, and restores it from there. An address may have been edited,
// or be that of another page, so what names nothing here is ignored.
import { linked } from "../base/link";
import { evidence, held, type Lane } from "./held";
import { allLanesOf, jobLanes } from "./made_lanes";
import { view } from "./view";

// Null unless it is that many numbers.
function numbersIn(text: string | null, ...lengths: number[]): number[] | null {
  const numbers = text ? text.split("_").map(Number) : [];
  return lengths.includes(numbers.length) && numbers.every(Number.isFinite) ? numbers : null;
}

function laneWithId(id: string): Lane | undefined {
  const group = held.flatMap((owner) => owner.groups).find((one) => id.startsWith(`${one.id}.`));
  return (group ? allLanesOf(group) : jobLanes).find((lane) => lane.id === id);
}

type Part = [key: string, write: () => (string | number)[], read: (text: string | null) => void];

// In the order in which they are restored.
const parts: Part[] = [
  [
    "ranks",
    () => view.front.map((owner) => owner.rank.row),
    (text) =>
      view.arrange(
        text?.split("_").flatMap((row) => held.filter((owner) => `${owner.rank.row}` === row)) ?? [],
      ),
  ],
  [
    "toggled",
    () => [...view.toggled],
    (text) => {
      view.toggled = new Set(text?.split("_"));
      view.arrange();
    },
  ],
  [
    "view",
    () => [Math.round(view.span.start), Math.round(view.span.end)],
    (text) => {
      const [start, end] = numbersIn(text, 2) ?? [];
      if (start < end) view.show({ start, end });
    },
  ],
  [
    "finding",
    () => (view.finding === null ? [] : [view.finding + 1]),
    (text) => {
      view.finding = evidence[Number(text) - 1] ? Number(text) - 1 : null;
    },
  ],
  [
    "event",
    () => (view.picked ? [view.picked.lane.id, view.picked.place] : []),
    (text) => {
      const [id = "", place] = text?.split("_") ?? [];
      const lane = laneWithId(id);
      view.pick(lane?.bars.start[Number(place)] === undefined ? null : { lane, place: Number(place) });
    },
  ],
  [
    "measure",
    () =>
      view.measure ? [view.measure.span.start, view.measure.span.end, ...(view.measure.rows ?? [])] : [],
    (text) => {
      const [start, end, first, last] = numbersIn(text, 2, 4) ?? [];
      const hasRows = view.rows[first] && view.rows[last] && first <= last;
      view.measure = start < end ? { span: { start, end }, rows: hasRows ? [first, last] : null } : null;
    },
  ],
  [
    "scroll",
    () => (view.scroll > 0 ? [Math.round(view.scroll)] : []),
    (text) => {
      view.scroll = numbersIn(text, 1)?.[0] ?? 0;
    },
  ],
];

function restore(text: string | null): void {
  const values = new URLSearchParams(text?.replaceAll("*", "&").replaceAll("--", "=") ?? "");
  for (const [key, , read] of parts) read(values.get(key));
}

// It is one value, so that its parts are restored together. With none, the timeline shows `atFirst`.
export function keepInAddress(atFirst: () => void): void {
  const written = () =>
    parts.flatMap(([key, write]) => (write().length > 0 ? `${key}--${write().join("_")}` : [])).join("*");
  let untouched: string | null = null;
  const keep = linked("timeline", (text) => {
    restore(text);
    if (text === null) atFirst();
    untouched = text === null ? written() : null;
    view.changed();
  });
  view.onChange(() => keep(written() === untouched ? null : written()));
}
