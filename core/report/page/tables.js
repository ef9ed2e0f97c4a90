// The sections that are tables.
import { blamed, bytes, count, data, partNames, partsOf, percent, rankName, ranks, time } from "./data.js";
import { bar, chart, colour, element, fill, legend, note, table } from "./parts.js";

const text = (title, field) => ({ title, value: (row) => row[field] });
const amount = (title, field, show = time) => ({
  title,
  value: (row) => row[field],
  show: (value) => show(value),
});
const rankColumn = { title: "Rank", value: (rank) => rank.rank, show: (_, rank) => rankName(rank).slice(5) };
const rankOptions = {
  first: ranks.length > 16 ? 8 : 16,
  rowClass: (rank) => (blamed.has(rank.rank) ? "blamed" : ""),
};
const blamedFirst =
  ranks.length > 16 ? [...ranks].sort((a, b) => blamed.has(b.rank) - blamed.has(a.rank)) : ranks;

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
  const shares = {
    title: "Shares",
    value: (rank) => (rank.span_ns ? rank.compute_ns / rank.span_ns : null),
    show: (_, rank) => bar(partsOf(rank)),
  };
  const unsplit = { title: "Comm.", value: (rank) => partsOf(rank).communication, show: (ns) => time(ns) };
  const columns = [
    rankColumn,
    text("Host", "host"),
    shares,
    amount("Compute", "compute_ns"),
    ...(parts.communication > 0 ? [unsplit] : []),
    amount("Transfer", "transfer_ns"),
    amount("Waiting", "wait_ns"),
    amount("Copies", "copy_ns"),
    amount("Idle", "idle_ns"),
    amount("Span", "span_ns"),
    amount("Hidden comm.", "overlap_ns"),
    amount("Kernels", "kernels", count),
  ];
  fill(
    "breakdown",
    note(
      `From each rank's first GPU work to its last, warm-up included.${ranks.length > 1 ? " The slow rank is the one that waits the least." : ""}`,
    ),
    ranks.length > 16 ? allRanksChart() : null,
    legend(parts, false),
    table("ranks", blamedFirst, columns, rankOptions),
  );
}

export function addCollectives() {
  if (data.collectives.length === 0)
    return fill(
      "collectives",
      note("The ranks did not communicate through NCCL, or through MPI with --gpu-profile=mpi."),
    );
  const size = {
    title: "Size",
    value: (row) => (row.bytes === null ? null : row.bytes / row.calls),
    show: (value) => bytes(value),
  };
  const columns = [
    text("Operation", "name"),
    amount("Ranks", "ranks", count),
    amount("Calls", "calls", count),
    size,
    amount("Total", "total_ns"),
    amount("Waiting", "wait_ns"),
    amount("Transfer", "transfer_ns"),
    amount("Bus bandwidth", "bus_bytes_per_s", (value) => `${bytes(value)}/s`),
  ];
  fill(
    "collectives",
    note(
      "Summed over all ranks, whether compute hides them or not. A rank waits until the last one has arrived.",
    ),
    table("collectives", data.collectives, columns),
  );
}

export function addRanges() {
  if (!data.ranges.some((row) => row.path.length > 0))
    return fill(
      "ranges",
      note('The program has no NVTX ranges. In PyTorch: with torch.cuda.nvtx.range("forward").'),
    );
  const name = {
    title: "Range",
    words: true,
    value: (row) => row.path.join(" > ") || "(no range)",
    show: (path, row, inOrder) =>
      inOrder && row.path.length > 0 ? "    ".repeat(row.path.length - 1) + row.path.at(-1) : path,
  };
  const mean = (title, field, show) => ({
    title,
    value: (row) => row[field] / row.ranks,
    show: (value) => show(Math.round(value)),
  });
  const columns = [
    name,
    mean("Calls", "calls", count),
    mean("Host", "cpu_ns", time),
    mean("GPU", "gpu_ns", time),
    mean("GPU span", "gpu_span_ns", time),
    mean("Kernels", "kernels", count),
    mean("From helper threads", "helper_kernels", count),
  ];
  const cut =
    data.ranges.length < data.range_count
      ? ` These are the longest ${data.ranges.length} of ${data.range_count}.`
      : "";
  fill(
    "ranges",
    note(
      `For the average rank, each with the ranges inside it. GPU time is that of the work launched in the range.${cut}`,
    ),
    table("ranges", data.ranges, columns, { first: 25 }),
  );
}

const counterUnits = {
  percent: (value) => `${Math.round(value)}%`,
  byte: bytes,
  "byte/second": (value) => `${bytes(value)}/s`,
  nanosecond: time,
  hertz: (value) => `${count(value / 1e6)} MHz`,
  watt: (value) => `${count(value)} W`,
  celsius: (value) => `${count(value)} \u00b0C`,
};

function counterColumn(counter, value) {
  const plain = (number) => (number >= 100 ? count(number) : number.toPrecision(3));
  const title = counter.name.includes("__") ? counter.heading : counter.name.replaceAll("_", " ");
  return {
    title,
    value,
    show: (number) =>
      (Object.hasOwn(counterUnits, counter.unit) ? counterUnits[counter.unit] : plain)(number),
  };
}

export function addCounters() {
  if (data.counters.length === 0) return;
  for (const part of document.querySelectorAll("#counters, nav [href='#counters']")) part.hidden = false;
  const shown = data.counters.filter(
    (counter) => counter.kind === "mean" || counter.ranks.some((value) => value > 0),
  );
  const hardware = shown.filter((counter) => counter.name.includes("__"));
  const ofCall = (counter) =>
    counterColumn(counter, ({ counters }) => {
      const value = counters.values[counter.name];
      const calls = (counters.calls * counters.sampled_ns) / counters.gpu_ns;
      return value === undefined ? null : value / (counter.kind === "sum" ? calls : 1);
    });
  const caution = {
    title: "Caution",
    value: ({ counters }) =>
      [
        counters?.too_short && "shorter than two samples",
        counters?.shared && "shared with other work",
        counters?.sampled_ns < 0.95 * counters?.gpu_ns &&
          `${percent(counters.sampled_ns / counters.gpu_ns)} sampled`,
      ]
        .filter(Boolean)
        .join(", "),
  };
  const addCalls = (name, words, rows, label) => {
    if (hardware.length > 0 && rows.length > 0)
      fill(
        "counters",
        note(words),
        table(name, rows, [label, ...hardware.map(ofCall), caution], { first: 12 }),
      );
  };
  addCalls(
    "ranges' counters",
    "For one call of each range, over all ranks. Shares are of the hardware's peak.",
    data.ranges.filter((row) => row.counters && row.path.length > 0),
    { title: "Range", value: (row) => row.path.join(" > ") },
  );
  addCalls(
    "kernels' counters",
    "For one call of each kernel or copy that lasts two samples or more.",
    data.kernel_counters.toSorted((a, b) => b.counters.gpu_ns - a.counters.gpu_ns),
    text("Kernel", "name"),
  );
  addCalls(
    "steps' counters",
    "For the average rank, from each of these steps up to the next.",
    data.step_counters,
    amount("Step", "step", count),
  );
  const ofRanks = (counters) => [
    rankColumn,
    ...counters.map((counter) => counterColumn(counter, (rank) => counter.ranks[rank.row])),
    ...(counters === hardware ? [caution] : []),
  ];
  fill("counters", note("For each rank, while its GPU worked."));
  for (const counters of [hardware, shown.filter((counter) => !hardware.includes(counter))]) {
    if (counters.length > 0)
      fill("counters", table("ranks' counters", blamedFirst, ofRanks(counters), rankOptions));
  }
}

export function addKernels() {
  const share = {
    title: "Share",
    value: (row) => row.total_ns / (data.kernel_ns || 1),
    show: (value) => percent(value),
  };
  const mean = {
    title: "Mean",
    value: (row) => row.total_ns / row.calls,
    show: (value) => time(Math.round(value)),
  };
  const cut =
    data.kernels.length < data.kernel_count
      ? ` These are the costliest ${data.kernels.length} of ${data.kernel_count}; the rank reports have all.`
      : "";
  fill(
    "kernels",
    note(`Summed over all ranks.${cut}`),
    table("kernels", data.kernels, [
      text("Kernel", "name"),
      amount("Total", "total_ns"),
      share,
      amount("Calls", "calls", count),
      mean,
    ]),
  );
}

export function addPlacement() {
  const columns = [
    rankColumn,
    text("Host", "host"),
    text("GPU", "gpus"),
    text("Model", "model"),
    text("PCI", "pci"),
    text("CPUs", "cpus"),
    text("CPUs near the GPU", "near_cpus"),
    text("Binding", "binding"),
  ];
  fill("placement", table("placements", blamedFirst, columns, rankOptions));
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
    ? data.steps.mean_ns * data.steps.count
    : Math.max(...ranks.map((rank) => rank.span_ns));
  const overhead = Math.max(0, ...ranks.map((rank) => rank.overhead_ns)) / steady;
  const lines = [
    data.complete ? "Complete: every expected rank covers the window." : "Incomplete: the reasons are below.",
    dropped > 0 ? `${count(dropped)} records were dropped.` : "No record was dropped.",
    clocks,
    ...(overhead > 0
      ? [
          `By estimate, recording took ${percent(overhead)} of the busiest host thread's time. That slows the job only where the GPU waits for the host.`,
        ]
      : []),
    ...data.problems.map((problem) => problem.text),
  ];
  const columns = [
    text("Host", "host"),
    amount("Clock ahead of the first by", "offset_ns"),
    amount("Error at most", "error_ns"),
  ];
  fill(
    "trust",
    element("ul", {}, ...lines.map((line) => element("li", {}, line))),
    bounds.length > 1 ? table("clocks", data.clocks, columns, { first: 8 }) : null,
  );
}
