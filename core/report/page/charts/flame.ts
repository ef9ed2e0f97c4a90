// A flame graph of idle time, with callers above what they call. With two trees, it paints their difference.
import { max } from "d3-array";
import { scaleLinear } from "d3-scale";
import { type Context, chart, fitted, font, textWidth } from "../base/canvas";
import { button, type Child, controls, element, swatch } from "../base/dom";
import { linked } from "../base/link";
import { colour } from "../base/theme";
import { percent, signed, time } from "../base/units";
import { chartLegend, choice, onKeys } from "./choices";
import type { TreesData } from "./data";
import {
  type Flame,
  flamesOf,
  hasLibraryFrames,
  hasOwnFrames,
  isWithin,
  search,
  type Times,
} from "./flame_tree";

export interface FlameSource {
  rootName: string;
  times: Times;
  // What `times` is compared with, and what to call the two.
  other?: { times: Times; names: [own: string, other: string] };
}

interface FlameOptions {
  key: string;
  data: TreesData;
  // Follows each time, as in " a step".
  per: string;
  source(): FlameSource;
  controls?: Child[];
}

const rowHeight = 22;
const kindNames = {
  own: "your code",
  library: "a library",
  range: "a range",
  reason: "the reason",
  unknown: "not known",
};
const meanings: Record<string, string> = {
  "(work already launched)": "The next work had been launched, so the GPU was not waiting for the host.",
  "(no launch recorded)": "No recorded launch ends these gaps, as after the last work.",
  "(no sample)": "No sample of the host fell into these gaps.",
  "(no stack)": "The host's stack is not known here.",
  "(no stack or range)": "The host was in no range, and its stack is not known.",
  "(smaller parts)": "Each of these was too small to keep.",
};

function boxText(box: Flame, root: Flame, { other }: FlameSource, per: string): string {
  const amounts = other
    ? `${other.names[0]}: ${time(box.ns)}${per}\n${other.names[1]}: ${time(box.otherNs)}${per}\ndifference: ${signed(box.ns - box.otherNs, time)}`
    : `${time(box.ns)}${per}, ${percent(box.ns / root.ns)} of the idle time`;
  const about =
    box.kind === "unknown" ? meanings[box.name] : `${kindNames[box.kind]}${box.file ? `: ${box.file}` : ""}`;
  return [box.name, amounts, about].filter(Boolean).join("\n");
}

function drawBox(
  context: Context,
  box: Flame,
  left: number,
  width: number,
  fill: string,
  compares: boolean,
): void {
  const [top, wide] = [box.depth * rowHeight, width > 3 ? width - 1 : width];
  const change = box.ns - box.otherNs;
  context.fillStyle = colour(`flame-${fill}`);
  context.fillRect(left, top, wide, rowHeight - 1);
  if (compares && fill !== "found") {
    context.fillStyle = colour(change > 0 ? "flame-more" : "flame-less");
    context.fillRect(left, top, (wide * Math.abs(change)) / box.width, rowHeight - 1);
  }
  if (width < 24) return;
  context.font = font(12, box.kind === "own");
  context.fillStyle = colour("text");
  const name = box.kind === "reason" ? `reason: ${box.name}` : box.name;
  const whole = `${name}   ${compares ? signed(change, time) : time(box.ns)}`;
  const room = width - 9;
  context.fillText(
    textWidth(context, whole) <= room ? whole : fitted(context, name, room),
    left + 4,
    top + rowHeight / 2,
  );
}

// `update` asks for the source again.
export function flameGraph(options: FlameOptions): { element: HTMLElement; update(): void } {
  const { key, data, per } = options;
  let source: FlameSource;
  let all: Flame[] = [];
  let found = new Set<Flame>();
  let [zoomedId, cursorId] = [0, NaN];
  const x = scaleLinear().clamp(true);
  const withId = (id: number) => all.find((box) => box.id === id);
  const zoomed = () => withId(zoomedId) ?? all[0];
  const shown = () => {
    const top = zoomed();
    return all.filter((box) => isWithin(top, box) || (isWithin(box, top) && box.width > top.width / 2000));
  };
  const edgesOf = (box: Flame) => [x(box.left), x(box.left + box.width)];
  const draw = (context: Context, width: number) => {
    const top = zoomed();
    x.domain([top.left, top.left + top.width]).range([0, width]);
    for (const box of shown()) {
      const [left, right] = edgesOf(box);
      const fill = found.has(box) ? "found" : source.other ? "library" : box.kind;
      context.globalAlpha = box.depth < top.depth ? 0.55 : 1;
      drawBox(context, box, left, right - left, fill, source.other !== undefined);
      if (box.id !== cursorId) continue;
      context.strokeStyle = colour("text");
      context.strokeRect(
        left + 0.5,
        box.depth * rowHeight + 0.5,
        Math.max(right - left - 2, 1),
        rowHeight - 2,
      );
    }
  };
  const boxAt = (left: number, top: number) =>
    shown().find((box) => {
      const [from, to] = edgesOf(box);
      return box.depth === Math.floor(top / rowHeight) && from <= left && left < to;
    });
  const view = chart(
    "Flame graph of idle time. The arrows move among its boxes, Enter zooms into one, and Escape zooms out.",
    rowHeight,
    draw,
    (left, top) => {
      const box = boxAt(left, top);
      return box ? boxText(box, all[0], source, per) : "";
    },
  );
  const status = element("span", { class: "quiet", role: "status" });
  const legend = chartLegend();
  const query = element("input", {
    type: "search",
    placeholder: "Search",
    "aria-label": "Search the flame graph",
  });
  const zoomOut = button("Zoom out", () => zoomTo(all[0]));
  const refresh = () => {
    if (all.length === 0) return;
    const result = search(all, query.value);
    found = result.found;
    const matched = `${time(result.ns)}${per} match, ${percent(result.ns / all[0].ns || 0)} of the idle time`;
    status.textContent = !query.value.trim() ? "" : found.size > 0 ? matched : "Nothing matches.";
    zoomOut.hidden = zoomed() === all[0];
    view.canvas.style.height = `${rowHeight * (1 + (max(shown(), (box) => box.depth) ?? 0))}px`;
    view.redraw();
  };
  const update = () => {
    source = options.source();
    const { rootName, times, other } = source;
    all = flamesOf(data, rootName, times, other?.times ?? new Map(), frames.value() === "folded");
    const kinds = Object.entries(kindNames).filter(([kind]) =>
      all.some((box) => box.parent && box.kind === kind),
    );
    legend.replaceChildren(
      ...(other
        ? [
            swatch("flame-more", `more in ${other.names[0]}`),
            swatch("flame-less", "less"),
            swatch("flame-library", "the same"),
          ]
        : kinds.map(([kind, name]) => swatch(`flame-${kind}`, name))),
      other && hasOwnFrames(data) ? element("strong", {}, kindNames.own) : "",
    );
    refresh();
  };
  const ways = [
    ["all", "every frame"],
    ["folded", "only the call"],
  ].slice(0, hasLibraryFrames(data) ? 2 : 1);
  const frames = choice(`${key}.frames`, "Of libraries", hasOwnFrames(data) ? ways.reverse() : ways, update);
  const keepZoom = linked(`${key}.zoom`, (kept) => {
    zoomedId = Number(kept);
    refresh();
  });
  const keepQuery = linked(`${key}.search`, (kept) => {
    query.value = kept ?? "";
    refresh();
  });
  const zoomTo = (box?: Flame) => {
    if (!box) return;
    zoomedId = box.id;
    keepZoom(box.parent ? String(box.id) : null);
    refresh();
  };
  const move = (next: (from: Flame, row: Flame[]) => Flame | null | undefined) => () => {
    const visible = shown();
    const from = visible.find((box) => box.id === cursorId);
    const to = from
      ? next(
          from,
          visible.filter((box) => box.depth === from.depth),
        )
      : zoomed();
    if (!to || !visible.includes(to)) return;
    cursorId = to.id;
    view.redraw();
    const [left, right] = edgesOf(to);
    view.point(Math.min(left + 20, (left + right) / 2), (to.depth + 0.5) * rowHeight);
  };
  query.addEventListener("input", () => {
    keepQuery(query.value || null);
    refresh();
  });
  view.canvas.style.cursor = "pointer";
  view.canvas.addEventListener("click", (event) => zoomTo(boxAt(event.offsetX, event.offsetY)));
  onKeys(view.canvas, {
    ArrowUp: move((from) => from.parent),
    ArrowDown: move((from) => (from.depth < zoomed().depth ? shown()[from.depth + 1] : from.children[0])),
    ArrowLeft: move((from, row) => row[row.indexOf(from) - 1]),
    ArrowRight: move((from, row) => row[row.indexOf(from) + 1]),
    Enter: () => zoomTo(withId(cursorId)),
    Escape: () => zoomTo(all[0]),
  });
  update();
  const bar = controls(...(options.controls ?? []), frames.element, query, zoomOut, status, legend);
  return { element: element("div", { "data-chart": key }, bar, view.canvas), update };
}
