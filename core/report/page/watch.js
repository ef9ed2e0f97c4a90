// The alerts, and the steps of a watched run from its launch to its end.
import { count, data, longTime, time } from "./data.js";
import { chart, colour, element, fill, foldedStack, note, roundStep } from "./parts.js";
import { showSection } from "./tables.js";

export const { watch, alerts } = data.whole_run;
export const isWatchAlone = watch !== null && data.window === null;

// A step is marked as a stall from this many times the usual one around it.
const leastStall = 2;
const stepsAround = 10;

function stretchesOfRun() {
  const all = watch.history.map(([first, steps, start, length, typical, longest]) => {
    return { first, steps, start, end: start + length, mean: length / steps, typical, longest };
  });
  return all.map((stretch, place) => {
    const around = all.slice(Math.max(0, place - stepsAround), place + stepsAround + 1);
    const usual = around.map((one) => one.typical).sort((a, b) => a - b)[around.length >> 1];
    const stalls = stretch.first > watch.warm_up && stretch.longest >= leastStall * usual;
    return { ...stretch, usual, stalls };
  });
}

// Seconds, minutes or hours, so that the labels are round.
function tickOfRun(least) {
  const unit = least > 1800e9 ? 3600e9 : least > 100e9 ? 60e9 : 1;
  return unit * roundStep(least / unit);
}

function describeStretch({ first, steps, start, mean, longest }) {
  return steps === 1
    ? `step ${count(first)}, at ${longTime(start)}: ${time(longest)}`
    : `steps ${count(first)}-${count(first + steps - 1)}, from ${longTime(start)}\n${time(mean)} on average, and up to ${time(longest)}`;
}

function runChart() {
  const [left, top, height] = [62, 26, 170];
  const stretches = stretchesOfRun();
  const end = Math.max(watch.until, stretches.at(-1).end, 1);
  // Stalls may be a thousand times as long, so they end at the top edge.
  const highest = 1.4 * Math.max(1, ...stretches.map((stretch) => stretch.usual));
  let scale = 1;
  const xOf = (ns) => left + ns * scale;
  const yOf = (ns) => top + height * (1 - Math.min(ns / highest, 1));
  const drawAxes = (context, width) => {
    context.textAlign = "right";
    for (let ns = 0; ns <= highest; ns += roundStep(highest / 5)) {
      context.fillStyle = colour("line");
      context.fillRect(left, yOf(ns), width - left, 1);
      context.fillStyle = colour("quiet");
      context.fillText(time(ns), left - 6, yOf(ns));
    }
    context.textAlign = "center";
    for (let ns = 0; xOf(ns) < width - 30; ns += tickOfRun(110 / scale))
      context.fillText(longTime(ns), xOf(ns), top + height + 14);
  };
  const drawAlerts = (context, width) => {
    context.fillStyle = colour("alarm");
    context.font = "bold 12px system-ui, sans-serif";
    let labelled = -Infinity;
    for (const alert of alerts) {
      const x = xOf(alert.at);
      context.fillRect(x - 1, top - 10, 2, height + 10);
      if (x - labelled < 75) continue;
      labelled = x;
      context.textAlign = x > width - 40 ? "right" : "center";
      context.fillText(alert.kind, x, 8);
    }
  };
  const draw = (context, width) => {
    scale = Math.max(width - left - 4, 1) / end;
    context.fillStyle = colour("range");
    for (const [, start, stop] of watch.windows)
      context.fillRect(xOf(start), top, Math.max((stop - start) * scale, 2), height);
    drawAxes(context, width);
    context.fillStyle = colour("wait");
    for (const { start, usual, longest } of stretches.filter((stretch) => stretch.stalls))
      context.fillRect(xOf(start), yOf(longest), 2, yOf(usual) - yOf(longest));
    context.fillStyle = colour("compute");
    for (const { start, end: stop, steps, typical, stalls } of stretches) {
      if (steps > 1 || !stalls)
        context.fillRect(xOf(start), yOf(typical) - 1, Math.max((stop - start) * scale, 2), 3);
    }
    drawAlerts(context, width);
  };
  const describe = (x) => {
    const at = (x - left) / scale;
    const isNear = (start, stop) => at >= start - 4 / scale && at <= stop + 4 / scale;
    const near = stretches.filter((one) => isNear(one.start, one.end));
    const stretch = near.find((one) => one.stalls) ?? near.findLast((one) => one.start <= at) ?? near[0];
    return [
      ...(stretch ? [describeStretch(stretch)] : []),
      ...watch.windows.filter(([, start, stop]) => isNear(start, stop)).map(([index]) => `window ${index}`),
      ...alerts.filter((alert) => isNear(alert.at, alert.at)).map((alert) => `${alert.kind}: ${alert.text}`),
    ]
      .slice(0, 6)
      .join("\n");
  };
  const { canvas, point } = chart(
    "The length of a step over the whole run. The left and right arrows move along it.",
    top + height + 26,
    draw,
    describe,
  );
  let cursor = left;
  canvas.addEventListener("keydown", (event) => {
    const move = { ArrowLeft: -8, ArrowRight: 8, Home: -Infinity, End: Infinity }[event.key];
    if (move === undefined) return;
    event.preventDefault();
    cursor = Math.max(left, Math.min(cursor + move, xOf(end)));
    point(cursor, top + height / 2);
  });
  return canvas;
}

function runLegend() {
  const entries = {
    compute: "a step",
    wait: "a stall, cut off at the top",
    alarm: "an alert",
    range: "a window",
  };
  const entry = ([paint, words]) =>
    element("span", {}, element("span", { class: "swatch", style: `background: var(--${paint})` }), words);
  return element("div", { class: "controls" }, ...Object.entries(entries).map(entry));
}

function alertCard({ kind, at, ended, text, stacks }) {
  return element(
    "div",
    { class: `finding ${ended === null ? "urgent" : ""}` },
    element(
      "div",
      {},
      element("strong", {}, kind),
      element(
        "div",
        { class: "quiet" },
        `at ${longTime(at)}${ended === null ? "" : `, until ${longTime(ended)}`}`,
      ),
    ),
    element(
      "div",
      {},
      element("p", {}, text),
      ...stacks.map(({ ranks: whose, where }) => foldedStack(`The stack of ${whose}`, where.stack, where)),
    ),
  );
}

export function addWholeRun() {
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
      ...(watch.history.length > 0 ? [runChart(), runLegend()] : []),
    );
  }
  if (data.tables.some((table) => table.section === "windows"))
    showSection("windows", "Windows", "breakdown");
  if (!isWatchAlone) return;
  for (const id of ["breakdown", "heat", "timeline", "collectives", "ranges", "kernels"]) {
    for (const part of document.querySelectorAll(`#${id}, nav [href='#${id}']`)) part.hidden = true;
  }
}
