// The steps of the window, or a server's iterations; the alerts; and the steps of a watched run.
import { median } from "d3-array";
import { element, fill, note, showSection } from "../base/dom";
import { foldedStack } from "../base/stack";
import { longTime, time } from "../base/units";
import { data, type Reveal } from "../report/profile";
import { type Alert, alerts, isWatchAlone, type Watch, watch } from "../report/run";
import type { StepsData } from "./data";
import { type Point, pointsOf, stepPlot } from "./step_plot";

const marks = alerts.map(({ at, kind, text }) => ({ at, label: kind, text }));
const paints: Record<string, string> = { "warm-up": "call", prefill: "copy" };

export function addSteps(steps: StepsData, reveal: Reveal): void {
  const isServer = data.steps === null;
  const plot = stepPlot({
    key: "steps",
    title: isServer ? "length of an iteration" : "length of a step",
    series: steps.series.map((series) => ({
      name: series.name,
      noun: isServer ? series.name : "step",
      paint: paints[series.name] ?? "compute",
      points: pointsOf(series),
      isWarmUp: series.name === "warm-up",
    })),
    bands: steps.phases.map(({ kind, start, end }) => {
      const label = `${kind === "other" ? "other work" : kind} ${longTime(end - start)}`;
      return { start, end, label, paint: "phase-band" };
    }),
    marks,
    levels: data.steps
      ? [{ ns: data.steps.median_ns, label: `median ${time(data.steps.median_ns)}`, paint: "text" }]
      : [],
    open: ({ start, end }) => reveal({ span: { start, end } }),
  });
  showSection("steps", isServer ? "Iteration time" : "Step time", "breakdown");
  const shaded = steps.phases.length > 0 ? "Shaded stretches are not steady. " : "";
  const what = isServer ? "Iterations are without their waiting for requests. " : "";
  fill(
    "steps",
    plot,
    note(
      `${what}${shaded}Drag to zoom, and click to see ${isServer ? "an iteration" : "a step"} in the timeline.`,
    ),
  );
}

// A watched step is marked as a stall from this many times the usual one around it.
const leastStall = 2;
const stretchesAround = 10;

function watchedPoints({ history, warm_up }: Watch): Point[] {
  return history.map(([first, steps, start, length, typical, longest], place) => {
    const around = history.slice(Math.max(0, place - stretchesAround), place + stretchesAround + 1);
    const usual = median(around, (stretch) => stretch[4]) ?? typical;
    const stalls = Number(first > warm_up && longest >= leastStall * usual);
    return { first, steps, start, end: start + length, typical, longest, stalls };
  });
}

function watchPlot(run: Watch, reveal: Reveal): HTMLElement[] {
  const points = watchedPoints(run);
  const isWarmUp = (point: Point) => point.first + point.steps - 1 <= run.warm_up;
  const own = data.window;
  const plot = stepPlot({
    key: "watch",
    title: "length of a step",
    series: [
      { name: "step", noun: "step", paint: "compute", points: points.filter((point) => !isWarmUp(point)) },
      { name: "warm-up", noun: "step", paint: "call", points: points.filter(isWarmUp), isWarmUp: true },
    ].filter((series) => series.points.length > 0),
    bands: run.windows.map(([index, start, end]) => ({
      start,
      end,
      label: `window ${index}`,
      paint: "window-band",
    })),
    marks,
    whole: [0, Math.max(run.until, points.at(-1)?.end ?? 0)],
    showsAllFirst: true,
    open: ({ start, end }) =>
      own && end > own.start_ns && start < own.stop_ns && reveal({ span: { start, end } }),
  });
  const click = own ? ` Click a step of window ${own.index} to see it in the timeline.` : "";
  return [plot, note(`Drag to zoom.${click}`)];
}

function alertCard({ kind, at, ended, text, stacks }: Alert): HTMLElement {
  const when = `at ${longTime(at)}${ended === null ? "" : `, until ${longTime(ended)}`}`;
  return element(
    "div",
    { class: `finding ${ended === null ? "urgent" : ""}` },
    element("div", {}, element("strong", {}, kind), element("div", { class: "quiet" }, when)),
    element(
      "div",
      {},
      element("p", {}, text),
      ...stacks.map(({ ranks, where }) => foldedStack(`The stack of ${ranks}`, where)),
    ),
  );
}

export function addWholeRun(reveal: Reveal): void {
  if (alerts.length > 0) {
    showSection("alerts", "Alerts", "breakdown");
    fill("alerts", ...alerts.map(alertCard));
  }
  if (watch !== null) {
    showSection("watch", "The whole run", "breakdown");
    fill(
      "watch",
      ...(isWatchAlone ? [] : watch.lines.map((line) => note(line))),
      ...watch.findings.map((text) => element("p", {}, text)),
      ...(watch.history.length > 0 ? watchPlot(watch, reveal) : []),
    );
  }
  if (data.tables.some((table) => table.section === "windows"))
    showSection("windows", "Windows", "breakdown");
}
