// The rows of the timeline: for each rank its steps' shares and, for those that matter, its events.
import {
  blamed,
  cellOf,
  columnName,
  columnSpan,
  columns,
  data,
  partNames,
  percent,
  rankName,
  ranks,
  time,
} from "./data.js";

// In the order of BarKind.
const barKinds = ["compute", "transfer", "wait", "copy", "range", "call", "communication"];

function barsOf(flat) {
  const bars = [];
  for (let at = 0, start = 0; at < flat.length; at += 5) {
    start += flat[at];
    bars.push({
      start,
      end: start + flat[at + 1],
      name: flat[at + 2],
      kind: barKinds[flat[at + 3]],
      count: flat[at + 4],
    });
  }
  return bars;
}

// Each has a `top` and a `height` in pixels, a `rank`, and `bars` unless it shows the shares.
export function timelineRows() {
  const rows = [];
  const add = (row) =>
    rows.push({ top: rows.length === 0 ? 0 : rows.at(-1).top + rows.at(-1).height, ...row });
  const title = (rank) => `${rankName(rank)} \u00b7 ${rank.host}`;
  for (const excerpt of data.excerpts) {
    const rank = ranks[excerpt.row];
    add({ rank, height: 24, label: title(rank), heads: true });
    for (const lane of excerpt.lanes) {
      const label = rows.at(-1).lane === lane.label ? "" : lane.label;
      add({
        rank,
        height: lane.label.endsWith("calls") ? 13 : 19,
        label,
        lane: lane.label,
        bars: barsOf(JSON.parse(`[${lane.bars}]`)),
      });
    }
  }
  const excerpted = new Set(data.excerpts.map((excerpt) => excerpt.row));
  for (const rank of ranks.filter((one) => !excerpted.has(one.row)))
    add({ rank, height: 14, label: title(rank) });
  for (const row of rows) row.blamed = !row.bars && blamed.has(row.rank.rank);
  return rows;
}

// The pieces of a row that are in view, each with a start, an end and a kind.
export function piecesOf(row, view) {
  if (row.bars) return row.bars.filter((bar) => bar.end >= view.start && bar.start <= view.end);
  const pieces = [];
  for (let column = 0; column < columns; column++) {
    const span = columnSpan(column);
    if (span.end >= view.start && span.start <= view.end)
      pieces.push({ ...span, column, shares: cellOf(row.rank.row, column) });
  }
  return pieces;
}

export function describePiece(row, piece) {
  const length = time(piece.end - piece.start);
  if (piece.shares) {
    const shares = Object.entries(piece.shares).filter(([, share]) => share > 0);
    return `${rankName(row.rank)}, ${columnName(piece.column)}: ${length}\n${shares.map(([part, share]) => `${partNames[part]} ${percent(share)}`).join(", ")}`;
  }
  const others = piece.count > 1 ? ` and ${piece.count - 1} shorter, merged` : "";
  const what = partNames[piece.kind] ?? row.lane;
  return `${data.names[piece.name]}${others}\n${what}: ${length}, at ${(piece.start / 1e9).toFixed(6)} s on ${rankName(row.rank)}`;
}
