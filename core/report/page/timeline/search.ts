// Finds events by their names, and stacks by any of their frames.
import { frameText } from "../base/stack";
import { frames, held, labels, type Picked, spanOf } from "./held";
import { jobLanes } from "./made_lanes";
import { view } from "./view";

// In the order of time.
let found: Picked[] = [];

// Returns how many bars match.
export function search(text: string): number {
  const wanted = text.trim().toLowerCase();
  const has = (words: string) => words.toLowerCase().includes(wanted);
  found = [];
  view.matches = null;
  if (wanted === "") return 0;
  const lanes = [...jobLanes, ...held.flatMap((owner) => owner.groups.flatMap((group) => group.lanes))];
  // A lane that the page makes adds its labels when it is first used.
  const columns = lanes.map((lane) => lane.bars.label);
  const inStack: boolean[] = [];
  for (const frame of frames)
    inStack.push(inStack.length > 0 && (inStack[frame.caller] || has(frameText(frame))));
  const matches = labels.map(
    ({ name, paint, facts, stack }) =>
      has(name) ||
      facts.some(([fact, value]) => (fact === "Full name" || fact === "Kernel") && has(value)) ||
      (inStack[stack] && (paint === "own" || paint === "library")),
  );
  columns.forEach((column, index) => {
    column.forEach((label, place) => {
      if (matches[label]) found.push({ lane: lanes[index], place });
    });
  });
  found.sort((a, b) => a.lane.bars.start[a.place] - b.lane.bars.start[b.place]);
  view.matches = matches;
  return found.length;
}

// To the next or the previous match, from the selection or else from the start of the view.
export function goToMatch(direction: 1 | -1): void {
  if (found.length === 0) return;
  const current = found.findIndex(
    ({ lane, place }) => lane === view.picked?.lane && place === view.picked.place,
  );
  const first = Math.max(
    found.findIndex((one) => spanOf(one).end >= view.span.start),
    0,
  );
  const next = found[current < 0 ? first : (current + direction + found.length) % found.length];
  view.goTo(next);
  const { start, end } = spanOf(next);
  if ((end - start) * view.scale < 3) view.show({ start, end }, 20);
}
