// What an event is tied to: its launch, the work that it launched, and the same collective on other ranks.
import { rankName } from "../report/profile";
import { held, type Lane, labelOf, lanesOf, type Picked, spanOf } from "./held";

export interface Relation {
  other: Picked;
  // Whether the arrow points at the other.
  leads: boolean;
  words: string;
}

function barsWhere(lanes: Lane[], isWanted: (lane: Lane, place: number) => boolean): Picked[] {
  const found: Picked[] = [];
  for (const lane of lanes) {
    for (let place = 0; place < lane.bars.length; place++) {
      if (isWanted(lane, place)) found.push({ lane, place });
    }
  }
  return found.sort((a, b) => spanOf(a).start - spanOf(b).start);
}

function launches({ lane, place }: Picked): Relation[] {
  const launch = lane.bars.launch[place];
  if (launch === 0 || lane.group === null) return [];
  const leads = lane.kind === "calls";
  return barsWhere(
    lanesOf(lane.group.owner, leads ? "stream" : "calls"),
    ({ bars }, at) => bars.launch[at] === launch,
  ).map((other) => ({
    other,
    leads,
    words: `${leads ? "It launched" : "Launched by"} ${labelOf(other).name}`,
  }));
}

// The arrows go from a later arrival to an earlier one, which waits for it.
function partners(picked: Picked): Relation[] {
  const owner = picked.lane.group?.owner;
  const own = new Set(owner?.meetings[picked.lane.bars.meeting[picked.place]]);
  if (own.size === 0) return [];
  return held
    .filter((one) => one !== owner)
    .flatMap((one) =>
      barsWhere(lanesOf(one, "stream", "mpi"), ({ bars }, at) =>
        one.meetings[bars.meeting[at]].some((key) => own.has(key)),
      ).map((other) => ({
        other,
        leads: spanOf(other).start < spanOf(picked).start,
        words: `Meets ${labelOf(other).name} on ${rankName(one.rank)}`,
      })),
    )
    .sort((a, b) => spanOf(b.other).start - spanOf(a.other).start);
}

let latest: [Picked, Relation[]] | null = null;

// Of a collective, the last rank to arrive comes first.
export function relationsOf(picked: Picked): Relation[] {
  if (latest?.[0] !== picked) latest = [picked, [...partners(picked), ...launches(picked)]];
  return latest[1];
}
