// Which rows the timeline has, in which order and how high. A rank, a GPU or a thread is open or closed.
import { rankName, type Span } from "../report/profile";
import { type Curve, evidence, type Group, type HeldRank, held, type Lane, steps, stretches } from "./held";
import { allLanesOf, jobLanes } from "./made_lanes";

export interface Row {
  // From the top of the rows that scroll, or of the canvas for those that do not.
  top: number;
  height: number;
  owner: HeldRank | null;
  // The first row of a rank, a GPU or a thread has its name, and opens and closes it if there is more to show.
  // The id may be several, with spaces between them.
  heading: string;
  toggle: { id: string; isOpen: boolean } | null;
  title: string;
  // A rank's first row.
  isHead?: boolean;
  lane?: Lane;
  curve?: Curve;
}

export const overviewHeight = 18;
export const axisHeight = 20;
const laneHeight = 17;
// In a page with more ranks than these, the later ones start closed.
const mostOpenRanks = 4;
// A closed thread shows nested ranges and operators down to this depth.
const briefDepth = 2;
// An open one shows so many frames until it is asked for all.
const mostUsualFrames = 24;

export const fixedRows: Row[] = jobLanes.map((lane, place) => ({
  top: overviewHeight + axisHeight + place * laneHeight,
  height: laneHeight,
  owner: null,
  heading: "",
  toggle: null,
  title: lane.title,
  lane,
}));
export const fixedHeight = overviewHeight + axisHeight + fixedRows.length * laneHeight + 2;

const usualSpans = [...stretches.slice(0, 1), ...evidence.flatMap((one) => one?.within ?? [])];
// A host may launch a step's work several steps ahead.
const laterSteps =
  steps.length > 2 ? [{ start: steps[steps.length >> 1].start, end: steps[steps.length - 1].end }] : [];

function hasEventIn({ bars }: Lane, spans: Span[]): boolean {
  return spans.some(({ start, end }) => bars.nearest((start + end) / 2, (end - start) / 2) !== null);
}

// A stream or a thread that only works at the start, say, would be an empty row in the steps.
const isInUse = (lane: Lane): boolean =>
  lane.kind === "idle" || hasEventIn(lane, [...usualSpans, ...laterSteps]);

// The stacks of a program's imports are far deeper than those of its steps.
function deepFramesOf(group: Group): Lane[] {
  const frames = allLanesOf(group).filter((lane) => lane.kind === "frames");
  const firstUnused = frames.findIndex(
    (lane, depth) => depth === mostUsualFrames || !hasEventIn(lane, usualSpans),
  );
  return firstUnused < 0 ? [] : frames.slice(firstUnused);
}

export const deepFramesId = (group: Group): string => `${group.id}.deep`;

const firstThreadOf = (owner: HeldRank): Group | undefined => owner.groups.find((group) => !group.isGpu);

// What a GPU or a thread shows while it is closed. A further thread that does nothing for the GPU has its stack
// alone, and one that has no stack either has nothing.
function briefLanesOf(group: Group): Lane[] {
  const { lanes } = group;
  const used = lanes.filter(
    (lane, place) => isInUse(lane) && lanes[place - briefDepth]?.title !== lane.title,
  );
  if (group.isGpu) return used.length > 1 ? used : lanes.slice(0, 2);
  if (group === firstThreadOf(group.owner)) return used;
  const stacks = used.filter((lane) => lane.kind === "stack");
  if (used.every((lane) => lane.kind === "stack" || lane.kind === "state")) return stacks;
  return used.filter((lane) => lane.kind !== "state" || stacks.length > 0);
}

// The page of one rank has room for its main thread's frames.
export function isOpenAtFirst(what: HeldRank | Group, front: HeldRank[]): boolean {
  if ("owner" in what) return held.length === 1 && what === firstThreadOf(what.owner);
  return front.includes(what) || held.indexOf(what) < mostOpenRanks;
}

export const rankId = (owner: HeldRank): string => `${owner.rank.row}`;

// The ranks of `front` come first. `toggled` has the ids of what is not as it is at first.
export function rowsOf(front: HeldRank[], toggled: Set<string>): Row[] {
  const rows: Row[] = [];
  const add = (row: Partial<Row>) => {
    const last = rows.at(-1);
    rows.push({
      top: last ? last.top + last.height : 0,
      height: laneHeight,
      owner: null,
      heading: "",
      toggle: null,
      title: "",
      ...row,
    });
  };
  const addGroup = (group: Group) => {
    const isOpen = isOpenAtFirst(group, front) !== toggled.has(group.id);
    const brief = briefLanesOf(group);
    const hasMore = brief.length < group.lanes.length || group.lanes.some((lane) => lane.kind === "stack");
    const deep = isOpen ? deepFramesOf(group) : [];
    const showsDeep = toggled.has(deepFramesId(group));
    (isOpen ? allLanesOf(group) : brief).forEach((lane, place, lanes) => {
      if (lane === deep[0])
        add({
          owner: group.owner,
          heading: "deeper frames",
          toggle: { id: deepFramesId(group), isOpen: showsDeep },
        });
      if (!showsDeep && deep.includes(lane)) return;
      add({
        owner: group.owner,
        heading: place === 0 ? group.title : "",
        toggle: place === 0 && hasMore ? { id: group.id, isOpen } : null,
        title: lanes[place - 1]?.title === lane.title ? "" : lane.title,
        lane,
      });
    });
  };
  // One row opens all those that would have none.
  const addQuietThreads = (owner: HeldRank) => {
    const ids = owner.groups
      .filter(
        (group) => briefLanesOf(group).length === 0 && isOpenAtFirst(group, front) === toggled.has(group.id),
      )
      .map((group) => group.id);
    const heading = `${ids.length} quiet thread${ids.length > 1 ? "s" : ""}`;
    if (ids.length > 0) add({ owner, heading, toggle: { id: ids.join(" "), isOpen: false } });
  };
  const addCurves = (owner: HeldRank) => {
    const id = `${rankId(owner)}.curves`;
    owner.curves.slice(0, toggled.has(id) ? undefined : 1).forEach((curve, place) => {
      const toggle = place === 0 && owner.curves.length > 1 ? { id, isOpen: toggled.has(id) } : null;
      add({ owner, height: 26, heading: place === 0 ? "Counters" : "", toggle, title: curve.title, curve });
    });
  };
  for (const owner of new Set([...front, ...held])) {
    const isOpen = isOpenAtFirst(owner, front) !== toggled.has(rankId(owner));
    add({
      owner,
      isHead: true,
      height: 22,
      heading: `${rankName(owner.rank)} on ${owner.rank.host}`,
      toggle: { id: rankId(owner), isOpen },
    });
    for (const group of owner.groups) {
      if (isOpen || group.isGpu) addGroup(group);
    }
    if (!isOpen) continue;
    addQuietThreads(owner);
    addCurves(owner);
  }
  return rows;
}
