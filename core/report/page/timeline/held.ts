// What the timeline holds, as core/report/timeline/timeline_json.cpp has packed it.
import { rollup } from "d3-array";
import type { Frame } from "../base/stack";
import { data, type Rank, ranks, type Span } from "../report/profile";
import { Bars, numbersOf, type PackedBars, spansOf } from "./bars";

// In the order of LaneKind. The page makes the lanes of the kinds after "mpi" itself.
const laneKinds = [
  "stream",
  "gpu-ranges",
  "stack",
  "state",
  "slices",
  "calls",
  "mpi",
  "idle",
  "frames",
  "steps",
  "path",
] as const;
export type LaneKind = (typeof laneKinds)[number];

// In the order of Sign.
const signs = [
  "long-gaps",
  "short-gaps",
  "gaps-at-waits",
  "lateness",
  "transfers",
  "copies",
  "pageable-copies",
  "plain-kernels",
  "unaligned-kernels",
  "whole-step",
  "standstill",
  "refusal",
] as const;
export type Sign = (typeof signs)[number];

export interface Label {
  name: string;
  paint: string;
  facts: [string, string][];
  // Places in `frames`; 0 for none.
  stack: number;
  own: number;
}

export class Lane {
  private made: Bars | null = null;

  constructor(
    // The same whenever the page is opened, for its links.
    readonly id: string,
    readonly kind: LaneKind,
    readonly title: string,
    // Null for a lane of the whole job.
    readonly group: Group | null,
    private readonly make: () => Bars,
  ) {}

  get bars(): Bars {
    this.made ??= this.make();
    return this.made;
  }
}

// The lanes of a GPU or of a thread.
export interface Group {
  id: string;
  title: string;
  isGpu: boolean;
  lanes: Lane[];
  owner: HeldRank;
}

export interface Curve {
  title: string;
  unit: string;
  // Their labels are places in `values`.
  bars: Bars;
  values: number[];
  most: number;
}

export interface HeldRank {
  rank: Rank;
  groups: Group[];
  curves: Curve[];
  // For each number in Bars.meeting, the meetings that the collective attends. Those are equal on all ranks.
  meetings: number[][];
  // The stretches in which its events are held.
  spans: Span[];
  mergedInDetail: number;
  mergedElsewhere: number | null;
  threadsLeftOut: number;
  samplePeriod: number;
}

export interface Evidence {
  owner: HeldRank;
  peer: HeldRank | null;
  sign: Sign;
  within: Span;
  typical: Span | null;
  instances: Span[];
  count: number;
  total: number;
}

type PackedEvidence = Omit<Evidence, "owner" | "peer" | "sign" | "instances"> & {
  row: number;
  peer: number | null;
  sign: number;
  instances: string;
};

interface PackedRank {
  row: number;
  merged_in_detail: number;
  merged_elsewhere: number | null;
  threads_left_out: number;
  sample_period: number;
  meetings: number[][];
  curves: { title: string; unit: string; spans: string; values: string }[];
  groups: { title: string; is_gpu: boolean; lanes: (PackedBars & { kind: number; title: string })[] }[];
}

type PackedEvents = [
  labels: [string, string, [string, string][], number, number][],
  frames: [number, string, string, number][],
  steps: { spans: string; numbers: string },
  path: [number, number, number, string][],
  ranks: PackedRank[],
];

const packed = data.timeline as {
  stretches: (Span & { name: string })[];
  detail: Span[];
  evidence: (PackedEvidence | null)[];
  events: string;
} | null;

async function inflated(base64: string): Promise<PackedEvents> {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(
    new Blob([bytes]).stream().pipeThrough(new window.DecompressionStream("deflate")),
  ).json();
}

const nothing: PackedEvents = [[], [], { spans: "", numbers: "" }, [], []];
const [labelRows, frameRows, stepLists, pathRows, packedRanks] = packed
  ? await inflated(packed.events)
  : nothing;

export const stretches = packed?.stretches ?? [];
export const detail = packed?.detail ?? [];

// The lanes that the page makes add their own.
export const labels: Label[] = labelRows.map(([name, paint, facts, stack, own]) => ({
  name,
  paint,
  facts,
  stack,
  own,
}));

// Each comes after its caller.
export const frames: (Frame & { caller: number })[] = frameRows.map(([caller, name, file, line]) => ({
  caller,
  function: name,
  file: file || null,
  line: line || null,
}));

// The places of a frame's callers and of itself, outermost first.
export function framesDownTo(frame: number): number[] {
  const places: number[] = [];
  for (let place = frame; place !== 0; place = frames[place].caller) places.push(place);
  return places.reverse();
}

const stepNumbers = numbersOf(stepLists.numbers);
export const steps = spansOf(stepLists.spans).map((span, place) => ({ ...span, number: stepNumbers[place] }));
export const criticalPath = pathRows.map(([start, end, rank, what]) => ({ start, end, rank, what }));

function heldRankOf(own: PackedRank): HeldRank {
  const owner: HeldRank = {
    rank: ranks[own.row],
    groups: [],
    curves: own.curves.map(({ title, unit, spans, values: text }) => {
      const values = numbersOf(text);
      const bars = Bars.of(spansOf(spans).map((span, label) => ({ ...span, label })));
      return { title, unit, bars, values, most: values.reduce((a, b) => Math.max(a, b), 0) };
    }),
    meetings: own.meetings,
    spans: own.merged_elsewhere === null ? detail : [{ start: -Infinity, end: Infinity }],
    mergedInDetail: own.merged_in_detail,
    mergedElsewhere: own.merged_elsewhere,
    threadsLeftOut: own.threads_left_out,
    samplePeriod: own.sample_period,
  };
  owner.groups = own.groups.map(({ title, is_gpu, lanes }, place) => {
    const group: Group = { id: `${own.row}.${place}`, title, isGpu: is_gpu, lanes: [], owner };
    group.lanes = lanes.map(
      (lane, depth) =>
        new Lane(`${group.id}.${depth}`, laneKinds[lane.kind], lane.title, group, () => Bars.unpacked(lane)),
    );
    return group;
  });
  return owner;
}

// Those that matter most come first.
export const held = packedRanks.map(heldRankOf);

// Curves with one title get one scale, so that ranks can be compared.
const curves = held.flatMap((owner) => owner.curves);
const highest = rollup(
  curves,
  (alike) => Math.max(...alike.map((curve) => curve.most)),
  (curve) => curve.title,
);
for (const curve of curves) curve.most = highest.get(curve.title) ?? curve.most;

export function lanesOf(owner: HeldRank, ...kinds: LaneKind[]): Lane[] {
  return owner.groups.flatMap((group) => group.lanes.filter((lane) => kinds.includes(lane.kind)));
}

// By finding.
export const evidence: (Evidence | null)[] = (packed?.evidence ?? []).map((one) => {
  const inRow = (row: number | null) => held.find((own) => own.rank.row === row) ?? null;
  const owner = inRow(one?.row ?? null);
  return (
    one &&
    owner && {
      ...one,
      owner,
      peer: inRow(one.peer),
      sign: signs[one.sign],
      instances: spansOf(one.instances),
    }
  );
});

// One bar of a lane.
export interface Picked {
  lane: Lane;
  place: number;
}

export const labelOf = ({ lane, place }: Picked): Label => labels[lane.bars.label[place]];
export const spanOf = ({ lane, place }: Picked): Span => lane.bars.span(place);
