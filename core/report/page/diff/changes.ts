// The tables of what became longer or shorter, each row with a bar that grows from the middle.
import { max } from "d3-array";
import { element, fill, note, showSection } from "../base/dom";
import { type Column, table } from "../base/table";
import { bytes, count, signed, time } from "../base/units";
import { after, before, type Change, changeOf, data, figures, per, relativeText } from "./comparison";

// By section: each table's name in the JSON, and the heading of its first column.
const sections: Record<string, Record<string, string>> = {
  Ranges: {
    host_ranges: "Range, on the host",
    gpu_ranges: "Range, on the GPU",
    host_framework_ranges: "PyTorch's range, on the host",
    gpu_framework_ranges: "PyTorch's range, on the GPU",
  },
  Collectives: { collectives: "Collective" },
  Kernels: { classes: "Class of kernel", kernels: "Kernel" },
  Operators: { operators: "Operator, on the GPU", libraries: "Library call, on the GPU" },
  Memory: { memory: "GPU memory", memory_lines: "Held at the peak" },
};

// A bar is full at this part of the whole at least, so that noise stays small.
const leastFullBar = 0.05;

function divergingBar(change: number, full: number): HTMLElement {
  const width = (50 * Math.abs(change)) / full;
  const style = `width: ${width}%; margin-left: ${change > 0 ? 50 : 50 - width}%;
    background: var(--${change > 0 ? "wait" : "compute"})`;
  return element("div", { class: "diverging" }, element("div", { style }));
}

export function changesTable(key: string, title: string, changes: Change[]): HTMLElement {
  const isOfSizes = changes[0].a_bytes !== undefined;
  const word = isOfSizes ? bytes : time;
  const whole = isOfSizes ? (max(changes, before) ?? 0) : before(figures.whole);
  const full = Math.max(max(changes, (change) => Math.abs(changeOf(change))) ?? 0, leastFullBar * whole, 1);
  const columns: Column<Change>[] = [
    {
      title,
      words: true,
      value: (change) => change.name,
      show: (_, { name, short_name: short }) => (short ? element("span", { title: name }, short) : name),
    },
    { title: "A", value: before, show: (_, change) => word(before(change)) },
    { title: "B", value: after, show: (_, change) => word(after(change)) },
    { title: "Change", value: changeOf, show: (_, change) => signed(changeOf(change), word) },
    {
      title: "Relative",
      value: (change) => changeOf(change) / Math.max(before(change), 1),
      show: (_, change) => relativeText(change),
    },
    {
      title: "Less or more in B",
      value: (change) => Math.abs(changeOf(change)),
      show: (_, change) => divergingBar(changeOf(change), full),
    },
  ];
  const made = table("rows", changes, columns, { first: 10, linkKey: key });
  made.dataset.changes = key;
  return made;
}

export function addChanges(): void {
  for (const [heading, tables] of Object.entries(sections)) {
    const id = heading.toLowerCase();
    const held = Object.keys(tables).filter((key) => data.row_counts[key] > 0);
    if (held.length === 0) continue;
    showSection(id, heading, "runs");
    const what = id === "memory" ? "Sizes are of the fullest rank" : `Times are means${per} for one rank`;
    fill(id, note(`${what}, with the largest changes first.`));
    for (const key of held) {
      const [changes, all] = [figures[key] as Change[], data.row_counts[key]];
      const cut = `These are the largest ${count(changes.length)} of ${count(all)} changes; diff --json has all.`;
      fill(id, changesTable(key, tables[key], changes), changes.length < all ? note(cut) : null);
    }
  }
}
