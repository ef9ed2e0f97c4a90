// What lies inside a stretch of some lanes, summed by name.
import type { Span } from "../report/profile";
import { overlap } from "./bars";
import { type Label, type Lane, labels } from "./held";

export interface Sum {
  lane: Lane;
  name: string;
  // That of its longest event.
  label: Label;
  count: number;
  // Of an event that reaches beyond the stretch, only the part inside counts.
  time: number;
}

export const mergedName = "(short events, merged)";

// The longest comes first. A thread's or a stream's lanes with one title are summed together.
export function sumsWithin(lanes: Lane[], span: Span): Sum[] {
  const sums = new Map<string, Sum & { longest: number }>();
  for (const lane of lanes) {
    const { bars } = lane;
    bars.within(span, (place) => {
      const [own, label] = [bars.span(place), labels[bars.label[place]]];
      const inside = overlap(own, span);
      if (inside === 0 && own.end > own.start) return;
      const isMerged = bars.count[place] > 1;
      const name = isMerged && lane.kind !== "idle" ? mergedName : label.name;
      const key = `${lane.group?.id} ${lane.title} ${name}`;
      const sum = sums.get(key) ?? { lane, name, label, count: 0, time: 0, longest: 0 };
      sums.set(key, sum);
      sum.count += bars.count[place];
      sum.time += isMerged ? (inside * bars.busy[place]) / (own.end - own.start || 1) : inside;
      if (inside > sum.longest) Object.assign(sum, { label, longest: inside });
    });
  }
  return [...sums.values()].sort((a, b) => b.time - a.time);
}
