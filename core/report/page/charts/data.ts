// What core/report/charts/ has written. Times are in nanoseconds, and sizes in bytes.

export interface StepsData {
  phases: { kind: string; start: number; end: number }[];
  // A point is its first step, their count, its start and end, its median and longest step, and its stalls.
  series: { name: string; points: [number, number, number, number, number, number | null, number][] }[];
}

export interface HeatData {
  // Places among all ranks.
  rows: number[];
  // Each is its first step, their count, its start and end, and the length of its steps.
  columns: number[][];
  first_steady: number;
  end_steady: number;
  // By role, the numbers of each group's ranks.
  groups: Record<string, number[][]>;
  stages: number[][];
  shares: string;
}

export interface TreesData {
  files: string[];
  // Each is its parent, kind, name, file, and what a library's frame is called alone. They count from 1.
  places: [number, number, string, number, string][];
  // Each has pairs of a place and its time.
  trees: number[][];
}

// The first tree is the sum of all ranks, and the others are those of `ranks`.
export interface IdleData extends TreesData {
  rank_count: number;
  steps: number | null;
  samples: number;
  has_stacks: boolean;
  // Each is its place among all ranks, its stage and its samples.
  ranks: number[][];
}

// The most in each of the stretches between MemoryData.edges.
export type Curve = (number | null)[];

export interface RankMemory {
  row: number;
  device: number;
  capacity: number | null;
  refusal: { at: number; bytes: number; ran_out: boolean } | null;
  least: Curve | null;
  allocated: Curve | null;
  reserved: Curve | null;
  used: Curve | null;
}

export interface MemoryData {
  edges: number[];
  // Its start and end.
  steady: number[];
  // The fullest first.
  ranks: RankMemory[];
  other_ranks: number;
  others_least: Curve | null;
  others_most: Curve | null;
}

export interface Operator {
  name: string;
  shapes: string;
  line: string;
  class: string;
  precision: string;
  calls: number;
  ns: number;
  flops: number;
  bytes: number;
}

export interface RooflineData {
  gpus: string[];
  has_shapes: boolean;
  work_ns: number;
  bytes_per_second: number | null;
  // FLOP/s by precision.
  roofs: Record<string, number>;
  // The costliest first.
  points: Operator[];
}

export interface ChartsData {
  steps: StepsData | null;
  heat: HeatData | null;
  idle: IdleData | null;
  memory: MemoryData | null;
  roofline: RooflineData | null;
}
