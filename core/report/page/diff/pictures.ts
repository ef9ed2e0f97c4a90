// Both profiles' steps, shares and idle time, drawn together.
import { sum } from "d3-array";
import { element, fill, note, setHidden } from "../base/dom";
import { bar, legend, type Parts, partNames, sharesText } from "../base/shares";
import { time } from "../base/units";
import { flameGraph } from "../charts/flame";
import { timesOf } from "../charts/flame_tree";
import { pointsOf, type Series, stepPlot } from "../charts/step_plot";
import { changesTable } from "./changes";
import { after, before, data, figures, letters, per, sides } from "./comparison";

const paints = ["call", "compute"];

// One plot for the steps, or for each kind of a server's iterations.
export function addStepTimes(): void {
  const seriesOf = (side: number) => sides[side].steps?.series.filter(({ name }) => name !== "warm-up") ?? [];
  const names = new Set([0, 1].flatMap((side) => seriesOf(side).map(({ name }) => name)));
  setHidden("steps", names.size === 0);
  for (const name of names) {
    const series = [0, 1].flatMap((side): Series[] =>
      seriesOf(side)
        .filter((one) => one.name === name)
        .map((one) => ({
          name: letters[side],
          noun: `${letters[side]}, ${name}`,
          paint: paints[side],
          points: pointsOf(one).map((point) => ({
            ...point,
            start: point.first - 0.5,
            end: point.first + point.steps - 0.5,
          })),
        })),
    );
    const middle =
      name === "step" ? figures.steps?.[0] : figures.iterations.find((one) => one.name === `p50 of ${name}`);
    const levels = (middle ? [before(middle), after(middle)] : []).map((ns, side) => {
      return { ns, label: `median of ${letters[side]}, ${time(ns)}`, paint: paints[side] };
    });
    const title = `length of each ${name === "step" ? "steady step" : name}`;
    fill("steps", stepPlot({ key: name, title, series, levels, isByNumber: true }));
  }
}

// The bars have one scale, so that the faster profile's is shorter.
export function addShares(): void {
  const named = (amount: typeof before) =>
    Object.fromEntries(
      Object.entries(partNames).map(([part, name]) => [
        part,
        sum(
          figures.parts.filter((one) => one.name === name),
          amount,
        ),
      ]),
    ) as Parts;
  const totals = [before, after].map((amount) => sum(figures.parts, amount));
  const rows = [before, after].flatMap((amount, side) => {
    const own = bar(named(amount), "whole-job");
    own.style.width = `${(100 * totals[side]) / Math.max(...totals)}%`;
    return [
      element("strong", {}, `${letters[side]}: ${time(totals[side])}`),
      element("div", {}, own, element("div", { class: "quiet" }, sharesText(named(amount)))),
    ];
  });
  fill(
    "shares",
    note(
      figures.per_step ? "The mean steady step of the average rank." : "The whole time of the average rank.",
    ),
    element("div", { class: "side-bars" }, ...rows),
    legend(
      named((change) => before(change) + after(change)),
      false,
    ),
    changesTable("parts", "GPU time", figures.parts),
  );
}

export function addIdle(): void {
  const { idle } = data;
  setHidden("idle", idle === null);
  if (idle === null) return;
  const [a, b] = idle.has_stacks;
  if (a !== null && b !== null && a !== b) {
    fill(
      "idle",
      note(`Only ${a ? "A" : "B"} has stacks; --gpu-profile records them unless it is given no-stacks.`),
    );
    return;
  }
  const graph = flameGraph({
    key: "idle",
    data: idle,
    per,
    source: () => ({
      rootName: `idle${per}: B against A`,
      times: timesOf([idle.trees[1]]),
      other: { times: timesOf([idle.trees[0]]), names: ["B", "A"] },
    }),
  });
  const by = a || b ? "function, since an edit moves the lines" : "range, since the profiles have no stacks";
  fill(
    "idle",
    note(
      `The average rank's idle time, by ${by}. The painted part of a box is as wide as the difference. Click a box to zoom into it.`,
    ),
    graph.element,
  );
}
