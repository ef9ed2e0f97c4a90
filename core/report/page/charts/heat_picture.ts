// Draws the heat map: its cells, the names of its ranks and groups, and the marks of the blamed ranks.
import { max } from "d3-array";
import { scaleLinear } from "d3-scale";
import { type Context, fitted, font, textWidth } from "../base/canvas";
import { element } from "../base/dom";
import { colour } from "../base/theme";
import { rankName, ranks } from "../report/profile";
import { type Box, belowPlot, countTicks, drawAxisBelow, type Labels, labelsWithin } from "./axes";
import type { HeatData } from "./data";
import type { Group } from "./heat_values";
import { marked } from "./marked";
import type { Zoom } from "./zoom";

export interface Cell {
  // A place in the chosen order.
  line: number;
  column: number;
}

export const aboveHeat = 8;
// Where ranks would get less than this many pixels, several share a stripe, and the hottest shows.
export const thinnestStripe = 3;
const lineOfText = 16;

function palette(): Uint32Array {
  const context = element("canvas", { width: 256, height: 1 }).getContext("2d") as Context;
  const gradient = context.createLinearGradient(0, 0, 256, 0);
  for (const stop of [0, 1, 2, 3, 4]) gradient.addColorStop(stop / 4, colour(`heat-${stop}`));
  context.fillStyle = gradient;
  context.fillRect(0, 0, 256, 1);
  return new Uint32Array(context.getImageData(0, 0, 256, 1).data.buffer);
}

export class HeatPicture {
  // From columns and lines to pixels.
  readonly x = scaleLinear();
  readonly y = scaleLinear();
  values: Float32Array | null = null;
  hottest = 1;
  groups: Group[] = [];
  // The row of each line.
  order: number[] = [];
  cursor: Cell | null = null;

  constructor(
    readonly heat: HeatData,
    readonly columns: Zoom,
    readonly lines: Zoom,
  ) {}

  rankAt(line: number) {
    return ranks[this.heat.rows[this.order[line]]];
  }

  valueAt({ line, column }: Cell): number {
    return this.values?.[this.order[line] * this.heat.columns.length + column] ?? NaN;
  }

  private paintCells(context: Context, box: Box, values: Float32Array): void {
    const { columns, lines, order, hottest } = this;
    const width = Math.max(Math.min(columns.length, Math.floor((box.right - box.left) / 2)), 1);
    const height = Math.min(lines.length, Math.floor((box.bottom - box.top) / thinnestStripe));
    const heats = new Int16Array(width * height).fill(-1);
    const pixelOf = Int32Array.from(
      { length: columns.length },
      (_, place) => (place * width) / columns.length,
    );
    for (let line = 0; line < lines.length; line++) {
      const stripe = Math.floor((line * height) / lines.length) * width;
      const first = order[lines.from + line] * this.heat.columns.length + columns.from;
      for (let place = 0; place < pixelOf.length; place++) {
        const level = Math.min((255 * values[first + place]) / hottest, 255);
        if (level > heats[stripe + pixelOf[place]]) heats[stripe + pixelOf[place]] = level;
      }
    }
    const [image, colours] = [new ImageData(width, height), palette()];
    const pixels = new Uint32Array(image.data.buffer);
    for (let pixel = 0; pixel < heats.length; pixel++)
      pixels[pixel] = heats[pixel] < 0 ? 0 : colours[heats[pixel]];
    const small = element("canvas", { width, height });
    small.getContext("2d")?.putImageData(image, 0, 0);
    context.imageSmoothingEnabled = false;
    context.drawImage(small, box.left, box.top, box.right - box.left, box.bottom - box.top);
  }

  private labelGroups(context: Context, labels: Labels, box: Box, room: number): void {
    const { y, lines } = this;
    let [first, labelled] = [0, -Infinity];
    for (const { label, rows } of this.groups) {
      const [from, to] = [Math.max(first, lines.from), Math.min(first + rows.length, lines.to)];
      first += rows.length;
      if (to <= from) continue;
      const [top, tall] = [Math.round(y(from)), y(to) - y(from)];
      context.fillStyle = colour("quiet");
      if (tall >= 8 && from > lines.from) context.fillRect(box.left, top, box.right - box.left, 1);
      const middle = top + tall / 2;
      if (middle - labelled < 1.5 * lineOfText && tall < lineOfText) continue;
      if (!labels.write(fitted(context, label, room), room, middle, "text", 1)) continue;
      labelled = middle;
      context.fillStyle = colour("quiet");
      context.fillRect(room + 5, top + 1, 2, Math.max(tall - 2, 2));
    }
  }

  private labelRanks(context: Context, labels: Labels, box: Box): void {
    const { y, lines } = this;
    const every = 2 ** Math.max(Math.ceil(Math.log2((1.4 * lineOfText) / (y(1) - y(0)))), 0);
    for (let line = Math.ceil(lines.from / every) * every; line < lines.to; line += every)
      labels.write(`rank ${this.rankAt(line).rank}`, box.left - 7, y(line + 0.5), "quiet", 1);
    context.font = font(12, true);
    for (let line = lines.from; line < lines.to; line++) {
      const rank = this.rankAt(line);
      if (!marked.has(rank.rank)) continue;
      context.fillStyle = colour("alarm");
      context.fillText("\u25c0", box.right + 3, y(line + 0.5));
      labels.write(`rank ${rank.rank}`, box.right + 17, y(line + 0.5), "alarm");
    }
    context.font = font();
  }

  draw(context: Context, width: number, height: number): void {
    const { x, y, columns, lines, heat, cursor } = this;
    const longestName = textWidth(context, rankName({ ...ranks[ranks.length - 1], attempt: 0 }));
    const forGroups =
      Math.min(max(this.groups, (group) => textWidth(context, group.label)) ?? 0, width / 5) + 1;
    const box = {
      left: Math.ceil(forGroups + longestName + 22),
      top: aboveHeat,
      right: Math.floor(width - (marked.size > 0 ? 1.2 * longestName + 22 : 12)),
      bottom: height - belowPlot,
    };
    x.domain([columns.from, columns.to]).range([box.left, box.right]);
    y.domain([lines.from, lines.to]).range([box.top, box.bottom]);
    if (this.values) this.paintCells(context, box, this.values);
    const labels = labelsWithin(context, width, height);
    if (this.groups.length > 1) this.labelGroups(context, labels, box, forGroups);
    this.labelRanks(context, labels, box);
    const each = heat.columns[0][1];
    const steps = [columns.from * each, columns.to * each];
    drawAxisBelow(context, labels, box, {
      title: each > 1 ? `step (a column is the mean of ${each})` : "step",
      scale: scaleLinear()
        .domain(steps.map((step) => step - 0.5))
        .range(x.range()),
      ticks: countTicks(steps[0], steps[1] - 1, width / 110),
    });
    context.strokeStyle = colour("line");
    context.strokeRect(box.left - 0.5, box.top - 0.5, box.right - box.left + 1, box.bottom - box.top + 1);
    if (cursor === null) return;
    context.strokeStyle = colour("link");
    context.lineWidth = 2;
    context.strokeRect(x(cursor.column) - 2, y(cursor.line) - 2, x(1) - x(0) + 4, y(1) - y(0) + 4);
  }
}
