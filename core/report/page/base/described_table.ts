// The columns of a table that the C++ side has described; see core/model/table.hpp.
import { type Child, element } from "./dom";
import type { Column, Value } from "./table";
import { bytes, count, longTime, percent, time } from "./units";

export interface DescribedColumn {
  title: string;
  unit: string;
  // In a table of ranks, a column may name a field of the ranks instead of having values.
  field?: string;
  values: (Value | string[])[];
}

export interface DescribedTable {
  section: string;
  heading: string;
  name: string;
  note: string;
  rows: number | null;
  first: number;
  by_rank: boolean;
  columns: DescribedColumn[];
}

// core/report/tables.cpp has the same names.
const units: Record<string, (value: number) => string> = {
  id: String,
  count,
  real: (value) => (value >= 100 ? count(value) : value.toPrecision(3)),
  time: (value) => time(Math.round(value)),
  long_time: longTime,
  bytes,
  bytes_per_second: (value) => `${bytes(value)}/s`,
  share: percent,
  percent: (value) => `${Math.round(value)}%`,
  hertz: (value) => `${count(value / 1e6)} MHz`,
  watt: (value) => `${count(value)} W`,
  celsius: (value) => `${count(value)} \u00b0C`,
};

function worded(value: Value, unit: string): Child {
  if (unit === "folder") return element("a", { href: `${value}/report.html` }, String(value));
  return typeof value === "number" ? (units[unit] ?? String)(value) : value;
}

// A row is its number.
export function describedColumn({ title, unit, values }: DescribedColumn): Column<number> {
  if (unit !== "range_path") {
    const show = (value: Value) => worded(value, unit);
    return { title, value: (row) => values[row] as Value, show, words: unit === "text" };
  }
  const pathOf = (row: number) => values[row] as string[];
  return {
    title,
    words: true,
    value: (row) => pathOf(row).join(" > ") || "(no range)",
    show: (text, row, isInOrder) => {
      const path = pathOf(row);
      return isInOrder && path.length > 0 ? "    ".repeat(path.length - 1) + path.at(-1) : String(text);
    },
  };
}
