// What a watch has seen of the whole run, as core/report/watch_page.cpp has written it.
import type { Where } from "../base/stack";
import { data } from "./profile";

export interface Alert {
  kind: string;
  at: number;
  ended: number | null;
  text: string;
  stacks: { ranks: string; where: Where }[];
}

export interface Watch {
  until: number;
  warm_up: number;
  offer: string;
  lines: string[];
  findings: string[];
  // Each is its index, start and end.
  windows: number[][];
  history: number[][];
}

export const { change, alerts, watch } = data.whole_run as {
  change: string;
  alerts: Alert[];
  watch: Watch | null;
};
export const isWatchAlone = watch !== null && data.window === null;
