// From a finding to its instance in the timeline.
import { type Child, element, note } from "../base/dom";
import { capitalised, count, time } from "../base/units";
import { data, rankName, type Span } from "../report/profile";
import { stackWithSource } from "../report/source";
import { commandFor } from "./coverage";
import { columns, hostDuring, whenText } from "./details";
import { type Evidence, evidence, type Sign, steps } from "./held";
import { rankId } from "./rows";
import { view } from "./view";

// An instance is shown with its whole step if it has at least this part of it, and else with so much around it.
const leastPartOfView = 1 / 60;
const shortestView = 400_000;
// Beside an instance with this part of the time of all, the others are not mentioned.
const nearlyAll = 0.98;

// Completes "Marked on rank 1: ...", for one instance. Several are "gaps", or the like.
const wordings: Record<Sign, [one: string, several: string]> = {
  "long-gaps": ["a gap of {} in which its GPU runs no kernel", "gaps"],
  "short-gaps": ["a gap of {} between two launches", "gaps"],
  "gaps-at-waits": ["a gap of {} beside a copy or a wait for the GPU", "gaps"],
  lateness: ["the {} by which it comes to a collective after another rank", "stretches"],
  transfers: ["{} of transfer that no compute hides", "stretches"],
  copies: ["{} in which its GPU only copies", "stretches"],
  "pageable-copies": ["a copy of pageable memory that takes {}", "copies"],
  "plain-kernels": ["a kernel that takes {} off the tensor cores", "kernels"],
  "unaligned-kernels": ["a kernel for unaligned sizes that takes {}", "kernels"],
  "whole-step": ["a step that takes {}", "steps"],
  standstill: ["the last {}, in which none of its GPU work finishes", "stretches"],
  refusal: ["the moment at which it was refused memory", "moments"],
};

function spanToShow({ within, typical, sign }: Evidence): Span {
  if (typical === null || sign === "refusal") return within;
  const length = Math.max((typical.end - typical.start) / leastPartOfView, shortestView);
  const middle = Math.min(
    Math.max((typical.start + typical.end) / 2, within.start + length / 2),
    within.end - length / 2,
  );
  return length < within.end - within.start
    ? { start: middle - length / 2, end: middle + length / 2 }
    : { start: Math.min(within.start, typical.start), end: Math.max(within.end, typical.end) };
}

export function showEvidence(finding: number): void {
  const shown = evidence[finding];
  if (!shown) return;
  const front = shown.peer ? [shown.owner, shown.peer] : [shown.owner];
  for (const owner of front) view.toggled.delete(rankId(owner));
  view.finding = finding;
  view.pick(null);
  view.arrange(front);
  view.scroll = 0;
  view.show(spanToShow(shown), 0.04);
}

function markedText({ owner, sign, typical, within, count: instances, total }: Evidence): Child {
  const place = steps.some((step) => step.start === within.start && step.end === within.end)
    ? "step"
    : "stretch";
  if (typical === null)
    return note(
      `No instance of it is in this ${place} of ${rankName(owner.rank)}. Try another, as with `,
      commandFor([owner.rank.rank], within),
    );
  const [one, several] = wordings[sign];
  const isAlone = typical.end - typical.start > nearlyAll * total;
  const all =
    instances > 1 && !isAlone
      ? ` The ${place} has ${count(instances)} such ${several}, of ${time(total)} together.`
      : "";
  const what = one.replace("{}", time(typical.end - typical.start));
  return element(
    "p",
    { id: "marked" },
    `Marked on ${rankName(owner.rank)}: ${what}, ${whenText(typical)}.${all}`,
  );
}

export function evidenceDetails(place: number, shown: Evidence): Child[] {
  const { text, where, ranks } = data.findings[place];
  const peer = shown.peer
    ? `${capitalised(rankName(shown.peer.rank))} is below it, to compare.`
    : ranks.length > 1
      ? "No rank of this page is free of it."
      : "";
  const isOnHost = shown.sign.includes("gaps") || shown.sign === "standstill";
  const stack = where
    ? [stackWithSource("The finding's stack", where, true)]
    : shown.typical && isOnHost
      ? hostDuring(shown.owner, shown.typical)
      : [];
  return columns(
    [element("h3", {}, `Finding ${place + 1}`), markedText(shown), peer ? note(peer) : null, note(text)],
    stack,
  );
}
