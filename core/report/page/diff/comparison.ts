// The comparison, as core/report/diff_page.cpp has written it. `figures` is the output of diff --json.
import { pageData } from "../base/dom";
import type { Where } from "../base/stack";
import type { StepsData, TreesData } from "../charts/data";

// It has either times or sizes.
export interface Change {
  name: string;
  short_name?: string;
  a_ns?: number;
  b_ns?: number;
  a_bytes?: number;
  b_bytes?: number;
  within_noise?: boolean | null;
}

export interface Run {
  command: string | null;
  labels: Record<string, string>;
  versions: Record<string, string | null>;
}

export interface Side {
  about: string;
  problems: string[];
  finding_count: number;
  // Those that the other side does not have.
  own_findings: { kind: string; text: string; where: Where | null }[];
  steps: StepsData | null;
}

interface Comparison {
  answer: string[];
  cautions: string[];
  limit: string[];
  // Before each table was cut to its largest changes.
  row_counts: Record<string, number>;
  sides: [Side, Side];
  idle: (TreesData & { has_stacks: (boolean | null)[] }) | null;
  figures: Record<string, unknown> & {
    per_step: boolean;
    whole: Change;
    steps: Change[] | null;
    iterations: Change[];
    parts: Change[];
    run: {
      a: Run;
      b: Run;
      changes: { kind: string; name: string | null; a: string | null; b: string | null }[];
    };
  };
}

export const data = pageData<Comparison>();
export const { figures, sides } = data;
export const letters = ["A", "B"];
export const per = figures.per_step ? " a step" : "";

export const before = (change: Change): number => change.a_ns ?? change.a_bytes ?? 0;
export const after = (change: Change): number => change.b_ns ?? change.b_bytes ?? 0;
export const changeOf = (change: Change): number => after(change) - before(change);

// "+12.5%", "new" or "gone".
export function relativeText(change: Change): string {
  if (changeOf(change) === 0) return "0%";
  if (before(change) === 0 || after(change) === 0) return before(change) === 0 ? "new" : "gone";
  return `${changeOf(change) > 0 ? "+" : "\u2212"}${Math.abs((100 * changeOf(change)) / before(change)).toFixed(1)}%`;
}
