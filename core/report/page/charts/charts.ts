// The charts, in the order in which they are made.
import "./charts.css";
import { fill, note, setHidden, showSection } from "../base/dom";
import { data, type Reveal } from "../report/profile";
import { isWatchAlone } from "../report/run";
import { isLarge } from "../report/tables";
import { allRanksChart } from "./all_ranks";
import type { ChartsData } from "./data";
import { addHeatMap } from "./heat";
import { addIdleFlames } from "./idle";
import { memoryChart } from "./memory";
import { rooflineChart } from "./roofline";
import { addSteps, addWholeRun } from "./steps";

export function addCharts(reveal: Reveal): void {
  const { steps, heat, idle, memory, roofline } = data.charts as ChartsData;
  addWholeRun(reveal);
  if (isWatchAlone) return;
  if (steps) addSteps(steps, reveal);
  if (isLarge) fill("breakdown", allRanksChart());
  if (heat) addHeatMap(heat, reveal);
  else if (steps) setHidden("heat", true);
  else
    fill(
      "heat",
      note("No steps were found. Put an NVTX range around one, or name it with --gpu-profile-step."),
    );
  if (idle) addIdleFlames(idle);
  if (memory) {
    showSection("memory", "Memory");
    fill("memory", memoryChart(memory, reveal));
  }
  if (roofline) {
    showSection("roofline", "Roofline");
    fill("roofline", ...rooflineChart(roofline));
  }
}
