// What the hosts did while their GPUs idled: for the average rank or any one, and for one against its peers.
import { greatest } from "d3-array";
import { element, fill, note, showSection } from "../base/dom";
import { count, numberList, time } from "../base/units";
import { data, type Rank, rankName, ranks } from "../report/profile";
import { choice } from "./choices";
import type { IdleData } from "./data";
import { flameGraph } from "./flame";
import { timesOf, totalOf } from "./flame_tree";
import { marked } from "./marked";

interface Held {
  rank: Rank;
  stage: number;
  samples: number;
  tree: number[];
  // In a step, where there are steps.
  ns: number;
}

// Those of its stage that are not blamed, if there are any; and of many, the half with the most ordinary idle times.
function peersOf(own: Held, held: Held[]): Held[] {
  const others = held.filter((one) => one.rank.rank !== own.rank.rank);
  const narrowed = (from: Held[], keeps: (one: Held) => boolean) =>
    from.some(keeps) ? from.filter(keeps) : from;
  const alike = narrowed(others, (one) => one.stage === own.stage);
  const healthy = narrowed(alike, (one) => !marked.has(one.rank.rank)).sort((a, b) => a.ns - b.ns);
  const quarter = (healthy.length + 1) >> 2;
  return healthy.slice(quarter, healthy.length - quarter);
}

function peersText(own: Held, peers: Held[], per: string): string {
  const numbers = numberList(peers.map((peer) => peer.rank.rank).sort((a, b) => a - b));
  const who =
    peers.length === 1
      ? `rank ${numbers}`
      : `the mean of ${peers.length > 8 ? `${count(peers.length)} ranks` : `ranks ${numbers}`}, whose idle times are the most ordinary`;
  const unlike = peers.some((peer) => peer.stage !== own.stage)
    ? " No other rank has its pipeline stage, so their work differs."
    : "";
  // Twice the standard error of a share of one half.
  const chance =
    own.samples > 0
      ? ` ${count(own.samples)} samples divide this rank's time, so up to ${time(own.ns / Math.sqrt(own.samples))}${per} of a difference inside the graph may be chance.`
      : "";
  return `The typical peer is ${who}.${unlike} The painted part of a box is as wide as the difference.${chance}`;
}

function comparison(idle: IdleData, held: Held[], options: string[][], per: string): HTMLElement[] {
  const steps = idle.steps ?? 1;
  const named = held.filter((one) => marked.has(one.rank.rank));
  const first = greatest(named.length > 0 ? named : held, (one: Held) => one.ns) ?? held[0];
  const chosen = choice("peers.rank", "Show", options, () => graph.update(), String(first.rank.row));
  const about = note();
  const graph = flameGraph({
    key: "peers",
    data: idle,
    per,
    controls: [chosen.element],
    source: () => {
      const own = held.find((one) => String(one.rank.row) === chosen.value()) ?? first;
      const peers = peersOf(own, held);
      about.textContent = peersText(own, peers, per);
      const name = rankName(own.rank);
      return {
        rootName: `idle${per}: ${name} against its typical peer`,
        times: timesOf([own.tree], 1 / steps),
        other: {
          times: timesOf(
            peers.map((peer) => peer.tree),
            1 / steps / peers.length,
          ),
          names: [name, "its typical peer"],
        },
      };
    },
  });
  return [element("h3", { class: "chart-title" }, "One rank against its peers"), graph.element, about];
}

// With fewer, a share of one half may be off by a fifth.
const fewSamples = 25;

function introduction(idle: IdleData, heldCount: number): string {
  const samples =
    idle.samples < fewSamples
      ? `only ${idle.samples} of its samples, so the division is rough`
      : `${count(idle.samples)} samples`;
  const what = idle.has_stacks
    ? `by the host's stack${idle.samples > 0 ? `, from ${samples}` : ""}`
    : "by the host's range";
  const stacks = idle.has_stacks
    ? ""
    : " This profile has no stacks; --gpu-profile records them unless it is given no-stacks.";
  const some =
    heldCount < idle.rank_count
      ? ` The page has ${count(heldCount)} ranks' own graphs, from the most idle to the least.`
      : "";
  return `The GPU's idle time${data.scope}, ${what}. Click a box to zoom into it.${stacks}${some}`;
}

export function addIdleFlames(idle: IdleData): void {
  const [steps, per] = [idle.steps ?? 1, idle.steps === null ? "" : " a step"];
  const held = idle.ranks
    .map(([row, stage, samples], place) => {
      const tree = idle.trees[place + 1];
      return { rank: ranks[row], stage, samples, tree, ns: totalOf(timesOf([tree], 1 / steps)) };
    })
    .sort((a, b) => a.rank.row - b.rank.row);
  const hasPeers = new Set(held.map((one) => one.rank.rank)).size > 1;
  const options = held.map(({ rank, ns }) => [
    String(rank.row),
    `${rankName(rank)}: ${time(ns)}${marked.has(rank.rank) ? ", in a finding" : ""}`,
  ]);
  const chosen = choice(
    "idle.rank",
    "Show",
    [["all", "the average rank"], ...(hasPeers ? options : [])],
    () => graph.update(),
  );
  const graph = flameGraph({
    key: "idle",
    data: idle,
    per,
    controls: [chosen.element],
    source: () => {
      const own = held.find((one) => String(one.rank.row) === chosen.value());
      const whose = own ? `, on ${rankName(own.rank)}` : idle.rank_count > 1 ? ", on the average rank" : "";
      return {
        rootName: `idle${per}${whose}`,
        times: own ? timesOf([own.tree], 1 / steps) : timesOf([idle.trees[0]], 1 / steps / idle.rank_count),
      };
    },
  });
  showSection("idle", "Idle time", "layout");
  fill(
    "idle",
    note(introduction(idle, held.length)),
    graph.element,
    ...(hasPeers ? comparison(idle, held, options, per) : []),
  );
}
