// The charts, in the order in which they are made.
import { setHidden } from "../base/dom";
import type { Reveal } from "../report/profile";

export function addCharts(_reveal: Reveal): void {
  setHidden("heat", true);
}
