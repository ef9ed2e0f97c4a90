// The profile, as core/report/page.cpp has written it. docs/formats.md defines the fields that summary.json has too.
import type { DescribedTable } from "../base/described_table";
import { pageData } from "../base/dom";
import type { Parts } from "../base/shares";
import type { Where } from "../base/stack";

// In nanoseconds from the launch.
export interface Span {
  start: number;
  end: number;
}

// Shows a stretch in the timeline, with a rank's rows at the top. `rank` is its number.
export type Reveal = (what: { span: Span; rank?: number }) => void;

export interface Finding {
  kind: string;
  ranks: number[];
  cause: string | null;
  reason: string | null;
  range: string | null;
  where: Where | null;
  stacks?: { ranks: number[]; where: Where | null }[];
  cost_total_ns: number | null;
  cost_per_step_ns: number | null;
  saving_per_step_ns: number | null;
  text: string;
}

export interface Rank {
  // Its place among all ranks.
  row: number;
  rank: number;
  attempt: number;
  host: string;
  kernels: number;
  work_start_ns: number | null;
  work_ns: number;
  span_ns: number;
  compute_ns: number;
  comm_ns: number;
  overlap_ns: number;
  wait_ns: number | null;
  transfer_ns: number;
  copy_ns: number;
  idle_ns: number;
  dropped: number;
  overhead_ns: number;
}

export interface Steps {
  count: number;
  warm_up: number;
  mean_ns: number;
  median_ns: number;
  p10_ns: number;
  p90_ns: number;
}

interface Profile {
  job: { id: string | null; step: string | null; name: string | null };
  window: { index: number; start_ns: number; stop_ns: number } | null;
  complete: boolean;
  headline: string;
  scope: string;
  overview: string[];
  evidence: string;
  no_findings: string;
  // The part of a step below which a saving is none.
  least_saving: number;
  outlook: string;
  steps: Steps | null;
  no_steps: string | null;
  findings: Finding[];
  hints: { kind: string; text: string }[];
  problems: { text: string; advice: boolean }[];
  clocks: { error_ns: number | null }[];
  programs: { command: string; lines: string[] }[];
  longest_program: number;
  // In the order of partNames.
  parts: number[];
  ranks: Record<string, unknown[]>;
  tables: DescribedTable[];
  // By file. Its lines are by their numbers.
  sources: Record<string, { changed: boolean; lines: Record<number, string> }>;
  // The modules that read these know their types.
  whole_run: unknown;
  charts: unknown;
  timeline: unknown;
}

export const data = pageData<Profile>();

export const ranks = (data.ranks.rank ?? []).map((_, row) => {
  const rank: Record<string, unknown> = { row };
  for (const field in data.ranks) rank[field] = data.ranks[field][row];
  return rank as unknown as Rank;
});

// The numbers of the ranks that hold up the others.
export const blamed = new Set(
  data.findings
    .filter(
      ({ kind, ranks: own }) =>
        ["straggler", "hang"].includes(kind) && own.length <= Math.max(1, ranks.length / 2),
    )
    .flatMap((finding) => finding.ranks),
);

export function partsOf(rank: Rank): Parts {
  return {
    compute: rank.compute_ns,
    communication: rank.wait_ns === null ? rank.comm_ns - rank.overlap_ns : 0,
    transfer: rank.transfer_ns,
    wait: rank.wait_ns ?? 0,
    copy: rank.copy_ns,
    idle: rank.idle_ns,
  };
}

export function rankName(rank: Rank): string {
  return `rank ${rank.rank}${rank.attempt > 0 ? ` (attempt ${rank.attempt})` : ""}`;
}
