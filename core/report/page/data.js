// The profile, as page.cpp has written it, and the wording of its quantities.

export const data = JSON.parse(document.getElementById("data").textContent);

export const ranks = (data.ranks.rank ?? []).map((_, row) => ({
  row,
  ...Object.fromEntries(Object.entries(data.ranks).map(([name, column]) => [name, column[row]])),
}));

// The ranks that hold up the others.
export const blamed = new Set(
  data.findings
    .filter(
      (finding) =>
        ["straggler", "hang"].includes(finding.kind) && finding.ranks.length <= Math.max(1, ranks.length / 2),
    )
    .flatMap((finding) => finding.ranks),
);

export const partNames = {
  compute: "compute",
  communication: "communication",
  transfer: "transfer",
  wait: "waiting for other ranks",
  copy: "copies",
  idle: "idle",
};

export function partsOf(rank) {
  const communication = rank.wait_ns === null ? rank.comm_ns - rank.overlap_ns : 0;
  return {
    compute: rank.compute_ns,
    communication,
    transfer: rank.transfer_ns,
    wait: rank.wait_ns,
    copy: rank.copy_ns,
    idle: rank.idle_ns,
  };
}

export const columns = Math.max(data.grid.edges.length - 1, 0);
const shares = atob(data.grid.shares);

// The shares of one column's time, from 0 to 1.
export function cellOf(row, column) {
  const share = (part) => shares.charCodeAt((row * columns + column) * 5 + part) / 250;
  const split = ranks[row].wait_ns !== null;
  return {
    compute: share(0),
    communication: split ? 0 : share(1) + share(2),
    transfer: split ? share(1) : 0,
    wait: split ? share(2) : 0,
    copy: share(3),
    idle: share(4),
  };
}

export function columnSpan(column) {
  return { start: data.grid.edges[column], end: data.grid.edges[column + 1] };
}

export function columnName(column) {
  const steps = data.grid.steps_in_column;
  if (steps === 0) return "all along";
  return steps === 1
    ? `step ${column}`
    : `steps ${column * steps}-${Math.min((column + 1) * steps, data.steps.count) - 1}`;
}

export function rankName(rank) {
  return `rank ${rank.rank}${rank.attempt > 0 ? ` (attempt ${rank.attempt})` : ""}`;
}

function threeDigits(amount, units) {
  let value = amount;
  let unit = 0;
  for (; unit + 1 < units.length && Math.abs(value) >= 999.5; unit++) value /= 1000;
  const decimals = unit === 0 || Math.abs(value) >= 99.95 ? 0 : Math.abs(value) >= 9.995 ? 1 : 2;
  return `${value.toFixed(decimals)} ${units[unit]}`;
}

export function time(ns) {
  return ns === 0 ? "0" : threeDigits(ns, ["ns", "\u00b5s", "ms", "s"]);
}

export function longTime(ns) {
  if (ns < 600e9) return time(ns);
  const [hours, minutes, seconds] = [ns / 3600e9, (ns / 60e9) % 60, (ns / 1e9) % 60].map(Math.floor);
  return hours === 0 ? `${minutes} min ${seconds} s` : `${hours} h ${minutes} min`;
}

export function bytes(amount) {
  return threeDigits(amount, ["B", "kB", "MB", "GB", "TB"]);
}

export function count(number) {
  return Math.round(number).toLocaleString("en-US");
}

export function percent(share) {
  return share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`;
}
