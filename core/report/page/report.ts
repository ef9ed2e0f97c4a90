// The page of a profile: its head, and the order in which its sections are made.
import "./base/page.css";
import { byId, element, fill, note, setHidden, showSection } from "./base/dom";
import { followSectionLinks } from "./base/link";
import { legend, type Parts, partNames } from "./base/shares";
import { addThemes } from "./base/theme";
import { addCharts } from "./charts/charts";
import { addFindings } from "./report/findings";
import { data, ranks } from "./report/profile";
import { isWatchAlone } from "./report/run";
import { sharingButton } from "./report/source";
import { addTables } from "./report/tables";
import { addTrust } from "./report/trust";
import { addTimeline } from "./timeline/timeline";

function addHead(): void {
  const { id, step, name } = data.job;
  const window = data.window && data.window.index > 1 ? `, window ${data.window.index}` : "";
  document.title = `GPU profile of ${name ?? "a job"}${id === null ? "" : `, job ${id}.${step}`}${window}`;
  byId("title").textContent = document.title;
  byId("headline").textContent = data.headline;
  byId("actions").prepend(sharingButton() ?? "");
}

function addPrograms(): void {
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

const jobParts = Object.fromEntries(
  Object.keys(partNames).map((part, index) => [part, data.parts[index]]),
) as Parts;
const slowRank = ranks.length > 1 ? " The slow rank is the one that waits the least." : "";

addThemes();
addHead();
const timeline = addTimeline();
fill(
  "breakdown",
  note(`Each rank's GPU time${data.scope || " from its first work to its last"}.${slowRank}`),
  legend(jobParts, false),
);
addTrust();
addPrograms();
addCharts(timeline.reveal);
addTables();
for (const section of isWatchAlone
  ? ["breakdown", "heat", "timeline", "collectives", "ranges", "kernels"]
  : [])
  setHidden(section, true);
addFindings(jobParts, timeline);
followSectionLinks();
byId("main").removeAttribute("aria-busy");
