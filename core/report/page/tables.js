// The tables, drawn from their descriptions in the page's data, and the sections that add to theirs.
import {
  blamed,
  bytes,
  count,
  data,
  longTime,
  partNames,
  partsOf,
  percent,
  rankName,
  ranks,
  time,
} from "./data.js";
import { bar, chart, colour, element, fill, legend, note, table } from "./parts.js";

// With more ranks than these, the slow ones come first and one chart shows them all.
const isLarge = ranks.length > 16;
const blamedFirst = isLarge ? [...ranks].sort((a, b) => blamed.has(b.rank) - blamed.has(a.rank)) : ranks;

// How to show a value of each unit but "text" and "range_path". The second argument is the row.
const units = {
  id: String,
  count: (value) => count(value),
  real: (value) => (value >= 100 ? count(value) : value.toPrecision(3)),
  time: (value) => time(Math.round(value)),
  long_time: (value) => (value === "" ? "" : longTime(value)),
  folder: (value) => element("a", { href: `${value}/report.html` }, value),
  bytes: (value) => bytes(value),
  bytes_per_second: (value) => `${bytes(value)}/s`,
  share: (value) => percent(value),
  percent: (value) => `${Math.round(value)}%`,
  hertz: (value) => `${count(value / 1e6)} MHz`,
  watt: (value) => `${count(value)} W`,
  celsius: (value) => `${count(value)} \u00b0C`,
  rank: (_, rank) => rankName(rank).slice("rank ".length),
  time_parts: (_, rank) => bar(partsOf(rank)),
};

function columnOf({ title, unit, field, values }) {
  const value = (row) => (field ? row[field] : values[row.row]);
  if (unit !== "range_path") return { title, value, show: units[unit] };
  const indented = (path) => "    ".repeat(path.length - 1) + path.at(-1);
  return {
    title,
    words: true,
    value: (row) => value(row).join(" > ") || "(no range)",
    show: (text, row, inOrder) => (inOrder && value(row).length > 0 ? indented(value(row)) : text),
  };
}

// One that page.html does not have goes before the section `next`.
export function showSection(id, heading, next = "placement") {
  if (document.getElementById(id) === null) {
    document.getElementById(next).before(element("section", { id }, element("h2", {}, heading)));
    document.querySelector(`nav [href='#${next}']`).before(element("a", { href: `#${id}` }, heading), " ");
  }
  for (const part of document.querySelectorAll(`#${id}, nav [href='#${id}']`)) part.hidden = false;
}

export function addTables() {
  for (const described of data.tables) {
    showSection(described.section, described.heading);
    if (described.note) fill(described.section, note(described.note));
    if (described.rows === null) continue;
    const rows = described.by_rank
      ? blamedFirst
      : Array.from({ length: described.rows }, (_, row) => ({ row }));
    const options = described.by_rank
      ? { first: isLarge ? 8 : 16, rowClass: (rank) => (blamed.has(rank.rank) ? "blamed" : "") }
      : { first: described.first };
    fill(described.section, table(described.name, rows, described.columns.map(columnOf), options));
  }
}

// One column for each rank, since there are too many for a row each.
function allRanksChart() {
  const [top, height] = [18, 110];
  let size = 1;
  const draw = (context, width) => {
    size = width / ranks.length;
    const paints = Object.fromEntries(Object.keys(partNames).map((part) => [part, colour(part)]));
    let labelled = -Infinity;
    for (const rank of blamedFirst.toReversed()) {
      const wide = blamed.has(rank.rank) ? Math.max(size - 1, 4) : size > 4 ? size - 1 : size + 0.5;
      let y = top + height;
      for (const [part, ns] of Object.entries(partsOf(rank))) {
        const tall = rank.span_ns ? (height * ns) / rank.span_ns : 0;
        y -= tall;
        context.fillStyle = paints[part];
        context.fillRect(Math.min(rank.row * size, width - wide), y, wide, tall);
      }
      if (!blamed.has(rank.rank) || Math.abs(rank.row * size - labelled) < 90) continue;
      labelled = rank.row * size;
      const flipped = labelled > width - 100;
      context.fillStyle = colour("alarm");
      context.font = "bold 12px system-ui, sans-serif";
      context.textAlign = flipped ? "right" : "left";
      context.fillText(
        flipped ? `rank ${rank.rank} \u25bc` : `\u25bc rank ${rank.rank}`,
        labelled + wide / 2 + (flipped ? 5 : -5),
        9,
      );
    }
  };
  const describe = (x) => {
    const rank = ranks[Math.floor(x / size)];
    return rank ? `${rankName(rank)} on ${rank.host}\n${bar(partsOf(rank)).getAttribute("aria-label")}` : "";
  };
  const { canvas } = chart(
    "The shares of all ranks; the table below has their figures",
    top + height,
    draw,
    describe,
  );
  canvas.setAttribute("role", "img");
  canvas.removeAttribute("tabindex");
  return canvas;
}

export function addBreakdown(parts) {
  fill(
    "breakdown",
    note(
      `Each rank's GPU time${data.scope || " from its first work to its last"}.${ranks.length > 1 ? " The slow rank is the one that waits the least." : ""}`,
    ),
    isLarge ? allRanksChart() : null,
    legend(parts, false),
  );
}

export function addTrust() {
  const bounds = data.clocks.map((clock) => clock.error_ns);
  const clocks =
    bounds.length <= 1
      ? "All ranks are on one host, with one clock."
      : bounds.includes(null)
        ? "Some hosts are aligned by wall clocks, which may be milliseconds apart."
        : `The hosts' clocks are aligned to within ${time(Math.max(...bounds))}.`;
  const dropped = ranks.reduce((sum, rank) => sum + rank.dropped, 0);
  const steady = data.steps
    ? data.steps.mean_ns * (data.steps.count - data.steps.warm_up)
    : Math.max(...ranks.map((rank) => rank.span_ns));
  const overhead = Math.max(0, ...ranks.map((rank) => rank.overhead_ns)) / steady;
  const lines = [
    data.complete
      ? `Complete: every expected rank ${data.window === null ? "was watched" : "covers the window"}.`
      : "Incomplete: the reasons are below.",
    dropped > 0 ? `${count(dropped)} records were dropped.` : "No record was dropped.",
    clocks,
    ...(overhead > 0
      ? [
          `By estimate, recording took ${percent(overhead)} of the busiest host thread's time. That slows the job only where the GPU waits for the host.`,
        ]
      : []),
    ...data.problems.map((problem) => problem.text),
  ];
  fill("trust", element("ul", {}, ...lines.map((line) => element("li", {}, line))));
}
