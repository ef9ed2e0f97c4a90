// The findings, each with the way to its evidence, and the job in a few lines.
import { type Child, controls, element, fill, note } from "../base/dom";
import { bar, legend, type Parts } from "../base/shares";
import { foldedStack } from "../base/stack";
import { count, longTime, percent, time } from "../base/units";
import type { Timeline } from "../timeline/timeline";
import { data, type Finding } from "./profile";
import { alerts, change, isWatchAlone, watch } from "./run";
import { sourceAt } from "./source";

// These findings are about memory, and have a label where others have their cost.
const memoryLabels: Record<string, string> = {
  "out-of-memory": "Out of memory",
  "memory-growth": "Memory grows",
  "memory-fragmentation": "Memory",
  "memory-imbalance": "Memory",
  "allocator-retries": "Memory",
};

// The sections that say more about it, each with the words of its link.
function sectionsFor({ kind, cause, range }: Finding): [string, string][] {
  const isIdle =
    cause === "host" ||
    ["idle-gap", "launch-bound", "synchronisation", "synchronising-copies"].includes(kind);
  const sections: [boolean, string, string][] = [
    [kind === "hang" && alerts.some((alert) => alert.kind === kind), "alerts", "The alerts"],
    [isWatchAlone, "watch", "The whole run"],
    [kind in memoryLabels || kind === "page-faults", "memory", "The memory"],
    [kind === "profiler-overhead", "trust", "How far to trust this"],
    [kind === "idle-gpu", "placement", "The placement"],
    [cause === "kernels", "kernels", "The kernels"],
    [kind === "straggler" || kind.startsWith("uneven-"), "heat", "Every rank in every step"],
    [isIdle, "idle", "All idle time by stack"],
    [cause === "communication", "layout", "The layout"],
    [cause === "network" || cause === "communication", "collectives", "The collectives"],
    [range !== null, "ranges", "The ranges"],
  ];
  return sections.flatMap(([fits, id, words]) =>
    fits && document.getElementById(id)?.hidden === false ? [[id, words]] : [],
  );
}

function stacksOf({ stacks = [], where }: Finding): Child[] {
  const whose = (ranks: number[]) =>
    `rank ${ranks[0]}${ranks.length > 1 ? ` and ${count(ranks.length - 1)} more` : ""}`;
  const groups = stacks.flatMap((group) =>
    group.where ? foldedStack(`The stack of ${whose(group.ranks)}`, group.where) : [],
  );
  return groups.length > 0 || where === null ? groups : [foldedStack("The stack", where)];
}

function costOf(finding: Finding): HTMLElement {
  if (finding.kind in memoryLabels) return element("strong", {}, memoryLabels[finding.kind]);
  const saving = finding.saving_per_step_ns;
  if (saving !== null && data.steps !== null && saving < data.least_saving * data.steps.mean_ns)
    return element(
      "div",
      { class: "quiet" },
      "Nothing to save yet, since something else would hold the step up",
    );
  const perStep = saving ?? finding.cost_per_step_ns;
  const unit =
    perStep === null || data.steps === null ? "in all" : `a step (${percent(perStep / data.steps.mean_ns)})`;
  return element(
    "div",
    {},
    saving === null ? null : element("div", { class: "quiet" }, "Save"),
    element("div", { class: "cost" }, longTime(perStep ?? finding.cost_total_ns ?? 0)),
    element("div", { class: "quiet" }, unit),
  );
}

function findingCard(finding: Finding, showEvidence: (() => void) | null): HTMLElement {
  const [lead, ...rest] = finding.text.split(/(?<=\.) (?=[A-Z])/);
  const words = element(
    "div",
    {},
    element("p", {}, element("strong", {}, lead), ` ${rest.join(" ")}`),
    finding.where && sourceAt(finding.where, 0),
    controls(
      showEvidence &&
        element(
          "button",
          { type: "button", class: "primary", onclick: showEvidence },
          "Show in the timeline",
        ),
      ...sectionsFor(finding).map(([id, label]) => element("a", { href: `#${id}` }, label)),
    ),
    ...stacksOf(finding),
  );
  const isUrgent = ["straggler", "hang", "out-of-memory"].includes(finding.kind);
  return element("div", { class: `finding ${isUrgent ? "urgent" : ""}` }, costOf(finding), words);
}

function jobInBrief(parts: Parts): Child[] {
  if (watch && isWatchAlone) return [...watch.lines.map((line) => element("p", {}, line)), note(watch.offer)];
  const { steps } = data;
  return [
    steps &&
      element(
        "p",
        {},
        element("strong", {}, `A step takes ${time(steps.mean_ns)}`),
        ` on average (median ${time(steps.median_ns)}; 80% take ${time(steps.p10_ns)} to ${time(steps.p90_ns)}; ${count(steps.count)} steps in all, from ${data.evidence}).`,
      ),
    bar(parts, "whole-job"),
    legend(parts, true),
    ...data.overview.map((line) => note(line)),
  ];
}

// After the other sections, since it links to those that there are.
export function addFindings(parts: Parts, timeline: Timeline): void {
  const paragraph = (text: string) => (text ? element("p", {}, text) : null);
  const faults = data.problems.filter((problem) => !problem.advice);
  const answers = element(
    "div",
    {},
    ...faults.map((problem) =>
      element("div", { class: "finding urgent" }, element("strong", {}, "Incomplete"), problem.text),
    ),
    paragraph(change),
    ...data.findings.map((finding, place) => findingCard(finding, timeline.evidenceOf(place))),
    ...(isWatchAlone ? [] : [paragraph(data.outlook), paragraph(data.no_findings)]),
    ...data.hints.map((hint) => element("p", { class: "hint" }, element("strong", {}, "Hint: "), hint.text)),
  );
  fill("findings", element("div", { class: "answers" }, answers, element("div", {}, ...jobInBrief(parts))));
}
