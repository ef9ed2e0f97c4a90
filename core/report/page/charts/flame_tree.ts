// The boxes of a flame graph, from one tree of idle time or from two that are compared.
import { sum } from "d3-array";
import type { TreesData } from "./data";

// As in core/analysis/host/idle_tree.hpp.
const kinds = ["own", "library", "range", "reason", "unknown"] as const;

// By place.
export type Times = Map<number, number>;

export interface Flame {
  // Its place, or below zero for the rest of one.
  id: number;
  name: string;
  kind: (typeof kinds)[number];
  file: string;
  parent: Flame | null;
  children: Flame[];
  depth: number;
  // Of it and all below it: its time, and that of the tree which it is compared with.
  ns: number;
  otherNs: number;
  // In nanoseconds. A leaf is as wide as the longer of its two times, so that what only one tree has is there.
  left: number;
  width: number;
}

// The sum of some of the data's trees, times `factor`.
export function timesOf(trees: number[][], factor = 1): Times {
  const times: Times = new Map();
  for (const tree of trees) {
    for (let at = 0; at < tree.length; at += 2)
      times.set(tree[at], (times.get(tree[at]) ?? 0) + tree[at + 1] * factor);
  }
  return times;
}

export const totalOf = (times: Times): number => sum(times.values());

export const hasLibraryFrames = (data: TreesData): boolean =>
  data.places.some(([, kind]) => kinds[kind] === "library");
export const hasOwnFrames = (data: TreesData): boolean =>
  data.places.some(([, kind]) => kinds[kind] === "own");

function measure(box: Flame): void {
  box.children = box.children.filter((child) => {
    measure(child);
    return child.width > 0;
  });
  if (box.children.length > 0) {
    box.ns = sum(box.children, (child) => child.ns);
    box.otherNs = sum(box.children, (child) => child.otherNs);
  }
  box.width =
    box.children.length > 0 ? sum(box.children, (child) => child.width) : Math.max(box.ns, box.otherNs);
  box.children.sort((a, b) => b.width - a.width);
}

// Returns the box and all below it, each after its parent.
function placed(box: Flame, left: number, all: Flame[]): Flame[] {
  box.left = left;
  all.push(box);
  let next = left;
  for (const child of box.children) {
    placed(child, next, all);
    next += child.width;
  }
  return all;
}

// The root comes first. Folding leaves, of the libraries' frames in a row, the first that says what they do.
export function flamesOf(
  data: TreesData,
  rootName: string,
  times: Times,
  other: Times,
  folds: boolean,
): Flame[] {
  const made = (parent: Flame | null, id: number, name: string, kind: Flame["kind"], file = ""): Flame => {
    const depth = parent ? parent.depth + 1 : 0;
    const box = { id, name, kind, file, parent, children: [], depth, ns: 0, otherNs: 0, left: 0, width: 0 };
    parent?.children.push(box);
    return box;
  };
  const known = new Map<string, Flame>();
  const below = (parent: Flame, id: number, name: string, kind: Flame["kind"], file = "") => {
    const key = `${parent.id} ${kind} ${name} ${file}`;
    const box = known.get(key) ?? made(parent, id, name, kind, file);
    known.set(key, box);
    return box;
  };
  const boxes = [made(null, 0, rootName, "unknown")];
  const isInner = [true];
  for (const [parent, kind, name, file, call] of data.places) {
    const [above, isFolded] = [boxes[parent], folds && kinds[kind] === "library"];
    isInner[parent] = true;
    if (isFolded && (above.kind === "library" || !call)) boxes.push(above);
    else boxes.push(below(above, boxes.length, isFolded ? call : name, kinds[kind], data.files[file]));
  }
  const leafAt = (place: number) => {
    const isLeaf = !isInner[place] && ["reason", "unknown"].includes(kinds[data.places[place - 1][1]]);
    return isLeaf ? boxes[place] : below(boxes[place], -1 - boxes[place].id, "(smaller parts)", "unknown");
  };
  for (const [place, ns] of times) leafAt(place).ns += ns;
  for (const [place, ns] of other) leafAt(place).otherNs += ns;
  measure(boxes[0]);
  return placed(boxes[0], 0, []);
}

export function isWithin(box: Flame | null, outer: Flame): boolean {
  return box !== null && (box === outer || (box.depth > outer.depth && isWithin(box.parent, outer)));
}

// The boxes that have the text in their name or file, and the time within any of them.
export function search(all: Flame[], text: string): { found: Set<Flame>; ns: number } {
  const wanted = text.trim().toLowerCase();
  const matches = (box: Flame) => box.parent && `${box.name}\n${box.file}`.toLowerCase().includes(wanted);
  const found = new Set(wanted ? all.filter(matches) : []);
  const timeIn = (box: Flame): number => (found.has(box) ? box.ns : sum(box.children, timeIn));
  return { found, ns: timeIn(all[0]) };
}
