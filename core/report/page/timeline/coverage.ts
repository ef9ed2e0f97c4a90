// Says which ranks and which time the timeline holds, and how to get others.
import { type Child, element } from "../base/dom";
import { count, numberList, time } from "../base/units";
import { data, ranks, type Span } from "../report/profile";
import { overlap } from "./bars";
import { seconds } from "./draw_axis";
import { detail, held, steps } from "./held";

const leastInSteps = 0.7;
const heldNumbers = held.map((owner) => owner.rank.rank).sort((a, b) => a - b);
const inProse = (numbers: number[]) => numberList(numbers).replaceAll(",", ", ");
const most = (values: number[]) => Math.max(0, ...values);

function stepsIn(spans: Span[]): number[] {
  const isInside = (step: Span) => spans.some((span) => overlap(span, step) >= step.end - step.start);
  return steps.filter(isInside).map((step) => step.number);
}

// For a page that holds those ranks in that time.
export function commandFor(wanted: number[], span: Span): HTMLElement {
  const inside = steps.filter(
    (step) => 2 * overlap(step, span) > Math.min(step.end - step.start, span.end - span.start),
  );
  // A hang or an evaluation lies outside all steps.
  const inSteps = inside.reduce((sum, step) => sum + overlap(step, span), 0);
  const when =
    inSteps > leastInSteps * (span.end - span.start)
      ? `--page-steps=${numberList(inside.map((step) => step.number))}`
      : `--page-from=${seconds(Math.max(span.start, 0))}s --page-to=${seconds(span.end + 1000)}s`;
  const window = data.window && data.window.index > 1 ? ` --window=${data.window.index}` : "";
  const who =
    held.length < ranks.length
      ? ` --page-ranks=${numberList([...new Set(wanted)].sort((a, b) => a - b))}`
      : "";
  return element("code", {}, `gpu-profile report DIR${window} --page=more.html${who} ${when}`);
}

export function coverageText(): string {
  const who =
    held.length === ranks.length
      ? "every rank"
      : `rank${held.length > 1 ? "s" : ""} ${inProse(heldNumbers)} of the ${count(ranks.length)}`;
  const [fine, coarse] = [
    most(held.map((one) => one.mergedInDetail)),
    most(held.map((one) => one.mergedElsewhere ?? 0)),
  ];
  const withoutRest = held.filter((owner) => owner.mergedElsewhere === null);
  const leftOut = held.reduce((sum, owner) => sum + owner.threadsLeftOut, 0);
  const threads = leftOut > 0 ? ` It leaves out ${count(leftOut)} of the threads that ran least.` : "";
  if (withoutRest.length === 0 && fine === 0 && coarse === 0)
    return `This page holds ${who}, with every event of the window.${threads}`;
  const numbers = stepsIn(detail);
  const when =
    numbers.length > 0
      ? `step${numbers.length > 1 ? "s" : ""} ${inProse(numbers)}`
      : detail
          .map(({ start, end }) => `the time from ${seconds(start, 1e6)} s to ${seconds(end, 1e6)} s`)
          .join(" and ");
  const inDetail =
    fine > 0 ? `Of ${when} it has the events, merged up to ${time(fine)}.` : `Of ${when} it has every event.`;
  const rest =
    withoutRest.length === held.length
      ? ""
      : ` Elsewhere it merges events up to ${time(Math.max(coarse, fine))}${withoutRest.length > 0 ? ", or lacks them" : ""}.`;
  return `This page holds ${who}. ${inDetail}${rest}${threads}`;
}

// Empty if the page has everything.
export function offer(span: Span, front: number[]): Child[] {
  const isWhole =
    held.length === ranks.length &&
    held.every((one) => one.mergedElsewhere === 0 && one.mergedInDetail === 0);
  return isWhole
    ? []
    : [" For other ranks or times: ", commandFor(front.length > 0 ? front : heldNumbers.slice(0, 2), span)];
}
