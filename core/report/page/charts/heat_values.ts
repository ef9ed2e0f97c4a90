// What the heat map's colours can show, and the orders that its ranks can have.
import { groups, quantile, range, sum } from "d3-array";
import { count } from "../base/units";
import { type Rank, ranks } from "../report/profile";
import type { HeatData } from "./data";

// In the order of core/report/charts/heat_chart.cpp, whose shares are in 250ths.
export const heatParts = ["compute", "transfer", "wait", "copy", "idle"] as const;
export const wholeShare = 250;

export const measures: Record<string, { label: string; parts: number[] }> = {
  slower: { label: "slower than its peers by", parts: [0, 3, 4] },
  wait: { label: "waiting for other ranks", parts: [2] },
  idle: { label: "idle", parts: [4] },
  compute: { label: "compute", parts: [0] },
  transfer: { label: "transfer", parts: [1] },
};

// A byte for each part, row and column.
export async function unpackedShares(heat: HeatData): Promise<Uint8Array> {
  const text = atob(heat.shares);
  const packed = new Uint8Array(text.length);
  for (let place = 0; place < text.length; place++) packed[place] = text.charCodeAt(place);
  // TypeScript 4.8 does not know this class.
  const { DecompressionStream } = globalThis as unknown as {
    DecompressionStream: new (format: string) => TransformStream<Uint8Array, Uint8Array>;
  };
  const stream = new Response(packed).body?.pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

// Rows that belong together. They are places in HeatData.rows.
export interface Group {
  label: string;
  rows: number[];
}

const rankAt = (heat: HeatData, row: number): Rank => ranks[heat.rows[row]];

// A rank that is in several lists belongs to the first.
function groupsOf(heat: HeatData, lists: number[][], name: string): Group[] {
  const places = new Map<number, number[]>();
  for (const [index, list] of lists.entries()) {
    for (const [place, rank] of list.entries()) places.set(rank, places.get(rank) ?? [index, place]);
  }
  const placeOf = (row: number) => places.get(rankAt(heat, row).rank) ?? [lists.length, 0];
  return groups(range(heat.rows.length), (row) => placeOf(row)[0])
    .sort(([a], [b]) => a - b)
    .map(([index, rows]) => ({
      label: index < lists.length ? `${name} ${count(index)}` : `no ${name}`,
      rows: rows.sort((a, b) => placeOf(a)[1] - placeOf(b)[1]),
    }));
}

// By their names. The first is the most telling, and those that would group nothing are left out.
export function ordersOf(heat: HeatData): Map<string, Group[]> {
  const all = range(heat.rows.length);
  const byNode = groups(all, (row) => rankAt(heat, row).host).map(([label, rows]) => ({ label, rows }));
  const byRole = ["tensor", "expert", "data", "pipeline"].map((role): [string, Group[]] => [
    `${role} group`,
    groupsOf(heat, heat.groups[role] ?? [], `${role} group`),
  ]);
  const grouped: [string, Group[]][] = [
    ["pipeline stage", groupsOf(heat, heat.stages, "stage")],
    ...byRole,
    ["node", byNode],
  ];
  return new Map([...grouped.filter(([, found]) => found.length > 1), ["rank", [{ label: "", rows: all }]]]);
}

// Ranks are compared with those that are meant to do the same work, where each has any.
export function peerGroups(heat: HeatData): number[][] {
  const stages = groupsOf(heat, heat.stages, "stage").map((group) => group.rows);
  return stages.every((rows) => rows.length > 1) ? stages : [range(heat.rows.length)];
}

// Nanoseconds a step, by row and then column. NaN is for a rank that has ended, or has not begun.
export function heatValues(heat: HeatData, shares: Uint8Array, measure: string): Float32Array {
  const columns = heat.columns.length;
  const cells = heat.rows.length * columns;
  const values = new Float32Array(cells);
  const present = new Uint8Array(cells);
  for (const part of heatParts.keys()) {
    const weight = Number(measures[measure].parts.includes(part));
    for (let cell = 0; cell < cells; cell++) {
      values[cell] += weight * shares[part * cells + cell];
      present[cell] |= shares[part * cells + cell];
    }
  }
  const counts = new Uint32Array(3 * wholeShare + 1);
  for (const peers of peerGroups(heat)) {
    for (const [column, [, steps, , , length]] of heat.columns.entries()) {
      // The usual share is the peers' lower quartile, which is found by counting.
      let usual = 0;
      if (measure === "slower") {
        counts.fill(0);
        for (const row of peers)
          counts[values[row * columns + column]] += Math.sign(present[row * columns + column]);
        for (let below = (sum(counts) - 1) >> 2; below >= counts[usual]; usual++) below -= counts[usual];
      }
      for (const row of peers) {
        const cell = row * columns + column;
        values[cell] = present[cell]
          ? (Math.max(values[cell] - usual, 0) * length) / steps / wholeShare
          : NaN;
      }
    }
  }
  return values;
}

// Neither the warm-up nor a rare stall sets the scale, and noise stays pale.
export function hottestOf(heat: HeatData, values: Float32Array): number {
  const columns = heat.columns.length;
  const steady =
    heat.first_steady < heat.end_steady ? range(heat.first_steady, heat.end_steady) : range(columns);
  const most = new Float32Array(columns);
  for (let cell = 0; cell < values.length; cell++) {
    if (values[cell] > most[cell % columns]) most[cell % columns] = values[cell];
  }
  const step = quantile(steady, 0.5, (column) => heat.columns[column][4] / heat.columns[column][1]) ?? 0;
  return Math.max(1.2 * (quantile(steady, 0.97, (column) => most[column]) ?? 0), step / 10, 1);
}
