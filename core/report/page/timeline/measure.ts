// What the panel beside the timeline says of a measured stretch.
import { type Child, element, note } from "../base/dom";
import { bar, sharesText } from "../base/shares";
import { type Column, table } from "../base/table";
import { count, percent, time } from "../base/units";
import { rankName } from "../report/profile";
import { overlap } from "./bars";
import { columns, whenText } from "./details";
import { partsWithin } from "./gpu_time";
import { mergedName, type Sum, sumsWithin } from "./sums";
import { type Measure, view } from "./view";

export function measureDetails({ span, rows }: Measure): Child[] {
  const length = span.end - span.start;
  const inside = rows ? view.rows.slice(rows[0], rows[1] + 1) : view.rows;
  const owners = [...new Set(inside.flatMap((row) => row.owner ?? []))];
  // The frames repeat the row of stacks.
  const sums = sumsWithin(
    inside.flatMap(({ lane }) => (lane && lane.kind !== "frames" ? lane : [])),
    span,
  );
  const shares = owners.flatMap((owner) =>
    owner.groups
      .filter((group) => group.isGpu)
      .map((group) => {
        const parts = partsWithin(group, span);
        return element(
          "div",
          { class: "gpu-shares" },
          `${rankName(owner.rank)}, ${group.title}: ${sharesText(parts) || "no work"}`,
          bar(parts),
        );
      }),
  );
  const isCut = owners.some(
    (owner) => owner.spans.reduce((sum, one) => sum + overlap(one, span), 0) < length,
  );
  const sumColumns: Column<Sum>[] = [
    { title: "Name", value: (sum) => sum.name },
    { title: "Rank", value: (sum) => sum.lane.group?.owner.rank.rank ?? null, show: String },
    { title: "Row", value: ({ lane }) => `${lane.group?.title}, ${lane.title}` },
    { title: "Count", value: (sum) => sum.count, show: (value) => count(Number(value)) },
    { title: "Time", value: (sum) => Math.round(sum.time), show: (value) => time(Number(value)) },
    { title: "Share", value: (sum) => sum.time / length, show: (value) => percent(Number(value)) },
  ];
  return columns(
    [
      element("h3", { "data-length": length }, `${time(length)} measured`),
      note(`It begins ${whenText({ start: span.start, end: span.start })}.`),
      ...shares,
      isCut ? note("A part of that time is not in this page, and the sums leave it out.") : null,
      sums.some((sum) => sum.name === mergedName)
        ? note("Some events are merged there, so the shares are approximate.")
        : null,
    ],
    [
      sums.length > 0
        ? table("sums", sums, sumColumns, { first: 30 })
        : note("No event of these rows lies inside."),
    ],
  );
}
