// How a GPU's time divides, by the same rules as in the reports: compute hides communication, and both hide copies.
import type { Part, Parts } from "../base/shares";
import type { Span } from "../report/profile";
import { overlap } from "./bars";
import { type Group, labels, lanesOf } from "./held";

const byPriority = ["compute", "transfer", "communication", "wait", "copy"] as const;
// An edge is twice the place of its part in that list, and one more for a start.
type Edge = [time: number, code: number];

// Of a merged bar only the busy time is known, and not where that lies. It is taken to come first.
function edgesOf(group: Group, span: Span): Edge[] {
  const edges: Edge[] = [];
  const add = (start: number, end: number, part: number) =>
    end > start && edges.push([start, 2 * part + 1], [end, 2 * part]);
  for (const { bars } of [
    ...group.lanes.filter((lane) => lane.kind === "stream"),
    ...lanesOf(group.owner, "mpi"),
  ]) {
    bars.within(span, (place) => {
      const part = byPriority.indexOf(labels[bars.label[place]].paint as "compute");
      const [start, waited] = [bars.start[place], bars.start[place] + bars.wait[place]];
      add(start, waited, byPriority.indexOf("wait"));
      add(waited, Math.min(start + bars.busy[place], bars.end[place]), Math.max(part, 0));
    });
  }
  return edges.sort((a, b) => a[0] - b[0]);
}

// Calls `visit` for each stretch in which the GPU does one thing. It is idle only between its first and its last work.
export function forEachPart(group: Group, span: Span, visit: (part: Part, stretch: Span) => void): void {
  const { work_start_ns: start, work_ns: length } = group.owner.rank;
  const working = { start: Math.max(start ?? 0, span.start), end: Math.min((start ?? 0) + length, span.end) };
  for (const part of group.owner.spans.filter((one) => overlap(one, working) > 0)) {
    const bounds = { start: Math.max(part.start, working.start), end: Math.min(part.end, working.end) };
    const open = byPriority.map(() => 0);
    let since = bounds.start;
    const advance = (time: number) => {
      const end = Math.min(time, bounds.end);
      if (end > since)
        visit(byPriority[open.findIndex((count) => count > 0)] ?? "idle", { start: since, end });
      since = Math.max(since, end);
    };
    for (const [time, code] of edgesOf(group, bounds)) {
      advance(time);
      open[code >> 1] += code & 1 ? 1 : -1;
    }
    advance(bounds.end);
  }
}

export function partsWithin(group: Group, span: Span): Parts {
  const parts = { compute: 0, communication: 0, transfer: 0, wait: 0, copy: 0, idle: 0 };
  forEachPart(group, span, (part, { start, end }) => {
    parts[part] += end - start;
  });
  return parts;
}
