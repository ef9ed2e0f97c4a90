// How far to trust the profile.
import { element, fill } from "../base/dom";
import { count, percent, time } from "../base/units";
import { data, ranks } from "./profile";

const most = (values: number[]) => values.reduce((a, b) => Math.max(a, b), 0);

function clocksSentence(): string {
  const bounds = data.clocks.map((clock) => clock.error_ns);
  if (bounds.length <= 1) return "All ranks are on one host, with one clock.";
  if (bounds.includes(null)) return "Some hosts are aligned by wall clocks, which may be milliseconds apart.";
  return `The hosts' clocks are aligned to within ${time(most(bounds as number[]))}.`;
}

export function addTrust(): void {
  const dropped = ranks.reduce((sum, rank) => sum + rank.dropped, 0);
  const steady = data.steps
    ? data.steps.mean_ns * (data.steps.count - data.steps.warm_up)
    : most(ranks.map((rank) => rank.span_ns));
  const overhead = most(ranks.map((rank) => rank.overhead_ns)) / steady;
  const lines = [
    data.complete
      ? `Complete: every expected rank ${data.window === null ? "was watched" : "covers the window"}.`
      : "Incomplete: the reasons are below.",
    dropped > 0 ? `${count(dropped)} records were dropped.` : "No record was dropped.",
    clocksSentence(),
  ];
  if (overhead > 0)
    lines.push(
      `By estimate, recording took ${percent(overhead)} of the busiest host thread's time. That slows the job only where the GPU waits for the host.`,
    );
  lines.push(...data.problems.map((problem) => problem.text));
  fill("trust", element("ul", {}, ...lines.map((line) => element("li", {}, line))));
}
