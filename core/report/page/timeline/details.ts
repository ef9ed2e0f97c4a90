// What the panel beside the timeline says of one event.
import { button, type Child, controls, element, note } from "../base/dom";
import type { Where } from "../base/stack";
import { count, percent, time } from "../base/units";
import { rankName, type Span } from "../report/profile";
import { stackWithSource } from "../report/source";
import { overlap } from "./bars";
import { seconds } from "./draw_axis";
import {
  frames,
  framesDownTo,
  type Group,
  type HeldRank,
  type Label,
  labelOf,
  lanesOf,
  type Picked,
  spanOf,
  steps,
} from "./held";
import { relationsOf } from "./relations";
import { mergedName, sumsWithin } from "./sums";
import { view } from "./view";

const mostFollowed = 8;
const mostHostLines = 4;

export function factList(facts: [string, Child][]): HTMLElement {
  return element(
    "dl",
    {},
    ...facts.flatMap(([name, value]) => (value ? [element("dt", {}, name), element("dd", {}, value)] : [])),
  );
}

// The panel has two columns: what it is, and its stack.
export function columns(left: Child[], right: Child[]): Child[] {
  return [element("div", {}, ...left), right.length > 0 ? element("div", {}, ...right) : null];
}

export function whenText({ start, end }: Span): string {
  const step = steps.find((one) => 2 * overlap(one, { start, end: end + 1 }) > end - start);
  return `${seconds(start)} s from launch${step ? `, in step ${step.number}` : ""}`;
}

function stackOf(title: string, { stack, own }: Label): HTMLElement {
  const where: Where = { ...frames[own || stack], stack: framesDownTo(stack).map((place) => frames[place]) };
  return stackWithSource(title, where, own !== 0);
}

// By the samples of the threads that make CUDA calls, or else of all.
export function hostDuring(owner: HeldRank, span: Span): Child[] {
  const all = lanesOf(owner, "stack");
  const launching = all.filter((lane) => lane.group?.lanes.some((other) => other.kind === "calls"));
  const sums = sumsWithin(launching.length > 0 ? launching : all, span).filter(
    (sum) => sum.name !== mergedName,
  );
  if (sums.length === 0) return [];
  const lines = sums
    .slice(0, mostHostLines)
    .map(({ lane, name, time: inside }) =>
      element("li", {}, `${percent(inside / (span.end - span.start))}: ${name} (${lane.group?.title})`),
    );
  return [
    element("h4", {}, "What the host did then, by its samples"),
    element("ul", {}, ...lines),
    stackOf("The first one's stack", sums[0].label),
  ];
}

// The ranges and operators of a thread that are open at that time, the outermost first.
function around(thread: Group, at: Span, except: Picked): Picked[] {
  const open = thread.lanes.flatMap((lane) => {
    const place = lane.kind === "slices" && lane !== except.lane ? lane.bars.nearest(at.start, 0) : null;
    return place !== null && lane.bars.count[place] === 1 && lane.bars.end[place] >= at.end
      ? [{ lane, place }]
      : [];
  });
  return open.sort((a, b) => spanOf(a).start - spanOf(b).start);
}

// An operator has the exact stack. A sample is only near in time.
function stackOfCall(call: Picked, enclosing: Picked[]): Child[] {
  const operator = [...enclosing].reverse().find((one) => labelOf(one).stack !== 0);
  if (operator) return [stackOf(`The stack of ${labelOf(operator).name}`, labelOf(operator))];
  const lane = call.lane.group?.lanes.find((one) => one.kind === "stack");
  const place = lane?.bars.nearest(spanOf(call).start, 0) ?? null;
  if (!lane || place === null || lane.bars.count[place] > 1) return [];
  return [
    stackOf("The thread's nearest sampled stack", labelOf({ lane, place })),
    note(
      "A sample may be some milliseconds away from the call. With --gpu-profile=operators, PyTorch's launches have their exact stacks.",
    ),
  ];
}

function timeFacts(picked: Picked): [string, Child][] {
  const { bars, kind, group } = picked.lane;
  const [isSampled, period] = [["stack", "state", "frames"].includes(kind), group?.owner.samplePeriod];
  const { start, end } = spanOf(picked);
  const [events, waited] = [bars.count[picked.place], bars.wait[picked.place]];
  const merged = kind === "idle" ? "Short gaps" : `${count(events)} events, named after the longest,`;
  return [
    ["Length", time(end - start)],
    ["Merged", events > 1 ? `${merged} that take ${time(bars.busy[picked.place])} together` : null],
    [
      "Waiting",
      waited > 0
        ? `${time(waited)} for other ranks, and then ${time(bars.busy[picked.place] - waited)} of transfer`
        : null,
    ],
    [
      "Sampled",
      isSampled && period ? `every ${time(period)}, so its edges may be off by half of that` : null,
    ],
    ["Start", whenText({ start, end })],
  ];
}

export function eventDetails(picked: Picked): Child[] {
  const { group, kind, title } = picked.lane;
  const [label, span, relations] = [labelOf(picked), spanOf(picked), relationsOf(picked)];
  const launch =
    kind === "stream" ? relations.find(({ other }) => other.lane.kind === "calls")?.other : undefined;
  const onHost = launch ?? (kind === "calls" || kind === "slices" ? picked : undefined);
  const enclosing = onHost?.lane.group ? around(onHost.lane.group, spanOf(onHost), picked) : [];
  const follow = relations.slice(0, mostFollowed).map(({ other, words }) =>
    button(words, () => {
      view.goTo(other);
      view.changed();
      document.querySelector<HTMLElement>("#timeline canvas")?.focus({ preventScroll: true });
    }),
  );
  const facts = factList([
    ...timeFacts(picked),
    ["Row", group ? `${rankName(group.owner.rank)}, ${group.title}, ${title}` : title],
    ["Class", kind === "stream" ? label.paint.replace("transfer", "communication") : null],
    [
      "Queued",
      launch && span.start > spanOf(launch).end
        ? `${time(span.start - spanOf(launch).end)} after its launch`
        : null,
    ],
    [launch ? "Launched in" : "Inside", enclosing.map((one) => labelOf(one).name).join(" > ")],
    ...label.facts,
  ]);
  const more = relations.length > mostFollowed ? `and ${count(relations.length - mostFollowed)} more` : null;
  const stack =
    label.stack !== 0
      ? [stackOf("The stack", label)]
      : onHost && (launch || kind === "calls")
        ? stackOfCall(onHost, enclosing)
        : group && (kind === "idle" || kind === "slices" || kind === "state")
          ? hostDuring(kind === "idle" ? group.owner : { ...group.owner, groups: [group] }, span)
          : [];
  return columns(
    [element("h3", {}, label.name), follow.length > 0 ? controls(...follow, more) : null, facts],
    stack,
  );
}
