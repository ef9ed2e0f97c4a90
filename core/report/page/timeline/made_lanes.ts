// The lanes that the page works out from those that it was given.
import { frameText } from "../base/stack";
import { type Bar, Bars } from "./bars";
import { forEachPart } from "./gpu_time";
import {
  criticalPath,
  frames,
  framesDownTo,
  type Group,
  held,
  type Label,
  Lane,
  labels,
  steps,
} from "./held";

// Of a deeper stack, the rows have the outer frames and the details have all.
const mostFrameLanes = 80;

const madeLabels = new Map<string, number>();

function labelFor(name: string, paint: string, more: Partial<Label> = {}): number {
  const key = `${paint} ${more.stack} ${name}`;
  const place = madeLabels.get(key) ?? labels.push({ name, paint, facts: [], stack: 0, own: 0, ...more }) - 1;
  madeLabels.set(key, place);
  return place;
}

function idleBars(group: Group): Bars {
  const label = labelFor("idle", "gap");
  const streams = group.lanes.filter((lane) => lane.kind === "stream");
  const gaps: Bar[] = [];
  forEachPart(group, { start: -Infinity, end: Infinity }, (part, span) => {
    if (part !== "idle") return;
    // What a merged bar leaves free is any number of gaps, anywhere in it.
    const [last] = gaps.slice(-1);
    const merged = streams.flatMap(({ bars }) => {
      const place = bars.nearest(span.start + 1, 0);
      return place !== null && bars.count[place] > 1 ? [bars.span(place)] : [];
    })[0];
    const start = merged ? Math.max(merged.start, last?.end ?? merged.start) : span.start;
    gaps.push({
      start: Math.min(start, span.start),
      end: span.end,
      label,
      count: merged ? 2 : 1,
      busy: span.end - span.start,
    });
  });
  return Bars.of(gaps);
}

// One lane for each depth of a thread's stacks.
function frameLanes(stacks: Lane): Lane[] {
  const { bars } = stacks;
  const chains = new Map([...new Set(bars.label)].map((label) => [label, framesDownTo(labels[label].stack)]));
  const deepest = [...chains.values()].reduce((most, chain) => Math.max(most, chain.length), 0);
  const ownFiles = new Set([...chains.keys()].map((label) => frames[labels[label].own].file).filter(Boolean));
  const barsAt = (depth: number) => {
    const runs: Bar[] = [];
    for (let place = 0; place < bars.length; place++) {
      const stack = chains.get(bars.label[place])?.[depth];
      if (stack === undefined) continue;
      const own =
        framesDownTo(stack)
          .reverse()
          .find((frame) => ownFiles.has(frames[frame].file)) ?? 0;
      const name = frameText({ ...frames[stack], file: frames[stack].file?.replace(/.*\//, "") ?? null });
      const label = labelFor(name, own === stack ? "own" : "library", { stack, own });
      const last = runs.at(-1);
      if (last?.label === label && last.end >= bars.start[place]) last.end = bars.end[place];
      else runs.push({ ...bars.span(place), label });
    }
    return Bars.of(runs);
  };
  return Array.from(
    { length: Math.min(deepest, mostFrameLanes) },
    (_, depth) => new Lane(`${stacks.id}f${depth}`, "frames", "frames", stacks.group, () => barsAt(depth)),
  );
}

const madeFrameLanes = new Map<Lane, Lane[]>();

// With a lane for each depth of its stacks, after the others.
export function allLanesOf(group: Group): Lane[] {
  const stacks = group.lanes.find((lane) => lane.kind === "stack");
  if (!stacks) return group.lanes;
  if (!madeFrameLanes.has(stacks)) madeFrameLanes.set(stacks, frameLanes(stacks));
  return [...group.lanes, ...(madeFrameLanes.get(stacks) ?? [])];
}

for (const group of held.flatMap((owner) => owner.groups)) {
  if (group.isGpu)
    group.lanes.unshift(new Lane(`${group.id}.idle`, "idle", "idle", group, () => idleBars(group)));
}

const stepLane = new Lane("steps", "steps", "steps", null, () =>
  Bars.of(steps.map((step) => ({ ...step, label: labelFor(`step ${step.number}`, "step") }))),
);

const pathLane = new Lane("path", "path", "critical path", null, () =>
  Bars.of(
    criticalPath
      .map((part) => ({
        ...part,
        label: labelFor(`rank ${part.rank}: ${part.what}`, part.what === "host" ? "gap" : part.what),
      }))
      .sort((a, b) => a.start - b.start),
  ),
);

// They stay above the ranks.
export const jobLanes = [
  ...(steps.length > 0 ? [stepLane] : []),
  ...(criticalPath.length > 0 ? [pathLane] : []),
];
