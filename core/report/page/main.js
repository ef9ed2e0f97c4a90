// The head of the page and its findings, and the order in which the rest is made.
import { count, data, longTime, partNames, percent, time } from "./data.js";
import { addHeatMap } from "./heat_map.js";
import { bar, element, fill, foldedStack, legend, note } from "./parts.js";
import { addBreakdown, addTables, addTrust, showSection } from "./tables.js";
import { addTimeline } from "./timeline.js";
import { addWholeRun, alerts, isWatchAlone, watch } from "./watch.js";

function addHead() {
  const { id, step, name } = data.job;
  const title = `GPU profile of ${name ?? "a job"}${id === null ? "" : `, job ${id}.${step}`}${data.window?.index > 1 ? `, window ${data.window.index}` : ""}`;
  document.title = title;
  document.getElementById("title").textContent = title;
  document.getElementById("headline").textContent = data.headline;
  const toggle = document.getElementById("theme");
  const setTheme = (dark) => {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    toggle.textContent = dark ? "Light" : "Dark";
    document.dispatchEvent(new Event("themechange"));
  };
  const preference = matchMedia("(prefers-color-scheme: dark)");
  preference.addEventListener("change", () => setTheme(preference.matches));
  toggle.addEventListener("click", () => setTheme(document.documentElement.dataset.theme !== "dark"));
  setTheme(preference.matches);
}

// These findings are about memory, and have a label where others have their cost.
const memoryLabels = {
  "out-of-memory": "Out of memory",
  "memory-growth": "Memory grows",
  "memory-fragmentation": "Memory",
  "memory-imbalance": "Memory",
  "allocator-retries": "Memory",
};

function evidenceLinks(finding, reveal) {
  const link = (section, label) => element("a", { href: `#${section}` }, label);
  const inTimeline = (name) => {
    const stretch = data.stretches.find((one) => one.name === name);
    const onclick = (event) => {
      event.preventDefault();
      reveal(stretch, finding.ranks[0]);
    };
    return element("a", { href: "#timeline", onclick }, stretch ? `See the ${name}` : "See the timeline");
  };
  if (finding.kind === "hang" && alerts.some((alert) => finding.text.endsWith(alert.text.split(". ").at(-1))))
    return [link("alerts", "See the alerts")];
  if (isWatchAlone) return [link("watch", "See the whole run")];
  if (finding.kind === "hang") return [inTimeline("end")];
  if (finding.kind in memoryLabels || finding.kind === "page-faults")
    return data.tables.some((table) => table.section === "memory") ? [link("memory", "See the memory")] : [];
  if (finding.kind === "profiler-overhead") return [link("trust", "How far to trust this")];
  if (finding.kind === "idle-gpu") return [link("placement", "See the placement")];
  if (finding.cause === "kernels") return [link("kernels", "See the kernels")];
  const links = [inTimeline("typical step")];
  if (data.stretches.length > 0) links.push(inTimeline("worst step"), link("heat", "Every step"));
  if (finding.cause === "network") links.push(link("collectives", "Collectives"));
  if (finding.cause === "communication")
    links.push(link("layout", "Layout"), link("collectives", "Collectives"));
  if (finding.range !== null) links.push(link("ranges", "Ranges"));
  return links;
}

function stacksOf(finding) {
  const title = ({ ranks }) =>
    `The stack of rank ${ranks[0]}${ranks.length > 1 ? ` and ${count(ranks.length - 1)} more` : ""}`;
  const groups = (finding.stacks ?? []).filter((group) => group.where);
  if (groups.length > 0)
    return groups.map((group) => foldedStack(title(group), group.where.stack, group.where));
  return finding.where ? [foldedStack("The stack", finding.where.stack, finding.where)] : [];
}

function costOf(finding) {
  if (finding.kind in memoryLabels) return element("strong", {}, memoryLabels[finding.kind]);
  const saving = finding.saving_per_step_ns;
  const perStep = saving ?? finding.cost_per_step_ns;
  const unit = perStep === null ? "in all" : `a step (${percent(perStep / data.steps.mean_ns)})`;
  return element(
    "div",
    {},
    saving === null ? null : element("div", { class: "quiet" }, "Save"),
    element("div", { class: "cost" }, longTime(perStep ?? finding.cost_total_ns)),
    element("div", { class: "quiet" }, unit),
  );
}

function findingCard(finding, reveal) {
  const [lead, ...rest] = finding.text.split(/(?<=\.) (?=[A-Z])/);
  const words = element(
    "div",
    {},
    element("p", {}, element("strong", {}, lead), ` ${rest.join(" ")}`),
    ...stacksOf(finding),
    element("div", { class: "controls" }, ...evidenceLinks(finding, reveal)),
  );
  return element(
    "div",
    { class: `finding ${["straggler", "hang", "out-of-memory"].includes(finding.kind) ? "urgent" : ""}` },
    costOf(finding),
    words,
  );
}

function addFindings(parts, reveal) {
  const { steps } = data;
  const faults = data.problems.filter((problem) => !problem.advice);
  fill(
    "findings",
    ...faults.map((problem) =>
      element("div", { class: "finding urgent" }, element("strong", {}, "Incomplete"), problem.text),
    ),
    data.whole_run.change ? element("p", {}, data.whole_run.change) : null,
    ...data.findings.map((finding) => findingCard(finding, reveal)),
  );
  if (isWatchAlone)
    return fill("findings", ...watch.lines.map((line) => element("p", {}, line)), note(watch.offer));
  fill(
    "findings",
    data.outlook ? element("p", {}, data.outlook) : null,
    data.no_findings ? element("p", {}, data.no_findings) : null,
    ...data.hints.map((hint) => element("p", { class: "hint" }, element("strong", {}, "Hint: "), hint.text)),
    ...data.overview.map((line) => note(line)),
    steps
      ? element(
          "p",
          {},
          element("strong", {}, `A step takes ${time(steps.mean_ns)}`),
          ` on average (median ${time(steps.median_ns)}; 80% take ${time(steps.p10_ns)} to ${time(steps.p90_ns)}; ${count(steps.count)} steps in all, from ${data.evidence}). Over all ranks:`,
        )
      : note("Over all ranks:"),
    bar(parts, "whole-job"),
    legend(parts, true),
  );
}

function addPrograms() {
  if (data.programs.length === 0 || isWatchAlone) return;
  showSection("programs", "Programs");
  fill(
    "programs",
    note("The job ran these one after another. The rest of this page is about the longest."),
    ...data.programs.flatMap(({ command, lines }, index) => [
      element("h3", {}, `${index + 1}. ${command}${index === data.longest_program ? " (the longest)" : ""}`),
      element("ul", {}, ...lines.map((line) => element("li", {}, line))),
    ]),
  );
}

addHead();
const jobParts = Object.fromEntries(Object.keys(partNames).map((part, index) => [part, data.parts[index]]));
const revealInTimeline = addTimeline(jobParts);
addFindings(jobParts, revealInTimeline);
addBreakdown(jobParts);
if (!isWatchAlone) addHeatMap(revealInTimeline);
addTrust();
addPrograms();
addWholeRun();
addTables();
