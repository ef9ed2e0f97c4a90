// The tables, drawn from their descriptions in the page's data.
import { type DescribedColumn, describedColumn } from "../base/described_table";
import { fill, note, showSection } from "../base/dom";
import { bar } from "../base/shares";
import { type Column, table, type Value } from "../base/table";
import { blamed, data, partsOf, rankName, ranks } from "./profile";

// With more ranks than these, the slow ones come first.
export const isLarge = ranks.length > 16;

function columnOf(described: DescribedColumn): Column<number> {
  const values = described.field ? (data.ranks[described.field] as Value[]) : described.values;
  const column = describedColumn({ ...described, values });
  if (described.unit === "rank") column.show = (_, row) => rankName(ranks[row]).slice("rank ".length);
  if (described.unit === "time_parts") column.show = (_, row) => bar(partsOf(ranks[row]));
  return column;
}

export function addTables(): void {
  const isBlamed = (row: number) => blamed.has(ranks[row].rank);
  for (const { section, heading, name, rows: rowCount, columns, ...described } of data.tables) {
    showSection(section, heading);
    if (described.note) fill(section, note(described.note));
    if (rowCount === null) continue;
    const rows = Array.from({ length: described.by_rank ? ranks.length : rowCount }, (_, row) => row);
    if (described.by_rank && isLarge) rows.sort((a, b) => Number(isBlamed(b)) - Number(isBlamed(a)));
    const options = described.by_rank
      ? { first: isLarge ? 8 : 16, rowClass: (row: number) => (isBlamed(row) ? "blamed" : "") }
      : { first: described.first };
    fill(section, table(name, rows, columns.map(columnOf), { ...options, linkKey: `${section}.${name}` }));
  }
}
