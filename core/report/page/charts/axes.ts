// The frame of a plot: its axes with their units, and labels that keep clear of each other.
import { ticks } from "d3-array";
import type { Scale } from "d3-scale";
import { type Context, textWidth } from "../base/canvas";
import { colour } from "../base/theme";
import { count, longTime } from "../base/units";

export interface Box {
  left: number;
  top: number;
  right: number;
  bottom: number;
}

export type Tick = [value: number, label: string];
// About `wanted` round values between two.
export type Ticker = (from: number, to: number, wanted: number) => Tick[];

export const clamp = (value: number, least: number, most: number): number =>
  Math.max(least, Math.min(value, most));

// Each unit is a thousand times the one before. The labels have as many digits as tell them apart.
function tickerOf(units: string[]): Ticker {
  return (from, to, wanted) => {
    const values = ticks(from, to, wanted);
    const power = clamp(Math.floor(Math.log10(Math.max(values.at(-1) ?? 1, 1)) / 3), 0, units.length - 1);
    const word = (value: number) => `${Number((value / 1000 ** power).toPrecision(12))} ${units[power]}`;
    return values.map((value) => [value, value === 0 ? "0" : word(value)]);
  };
}

export const byteTicks = tickerOf(["B", "kB", "MB", "GB", "TB"]);
const shortTimeTicks = tickerOf(["ns", "\u00b5s", "ms", "s"]);

export const timeTicks: Ticker = (from, to, wanted) => {
  const apart = (to - from) / wanted;
  if (apart < 60e9) return shortTimeTicks(from, to, wanted);
  const minutes = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720].find((one) => one * 60e9 >= apart);
  const step = minutes ? minutes * 60e9 : Math.ceil(apart / 86400e9) * 86400e9;
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, place) => {
    const ns = (first + place) * step;
    return [ns, ns === 0 ? "0" : ns < 3600e9 ? `${ns / 60e9} min` : longTime(ns).replace(" 0 min", "")];
  });
};

export const countTicks: Ticker = (from, to, wanted) =>
  ticks(from, to, wanted)
    .filter(Number.isInteger)
    .map((value) => [value, count(value)]);

// For a logarithmic axis: the powers of ten, with 2 and 5 between them where there is room.
export function logTicks(from: number, to: number, wanted: number, word: (value: number) => string): Tick[] {
  const decades = Math.log10(to / from);
  const found: Tick[] = [];
  for (let power = Math.floor(Math.log10(from)); 10 ** power <= to; power += Math.ceil(decades / wanted)) {
    for (const factor of 3 * decades <= wanted ? [1, 2, 5] : [1]) {
      const value = Number(`${factor}e${power}`);
      if (value >= from && value <= to) found.push([value, word(value)]);
    }
  }
  return found;
}

// Writes labels in the context's font, and leaves out any that would touch an earlier one or leave `bounds`.
export class Labels {
  private readonly taken: Box[] = [];

  constructor(
    readonly context: Context,
    readonly bounds: Box,
  ) {}

  reserve(box: Box): void {
    this.taken.push(box);
  }

  // `anchor` is the part of the text that lies left of x. Returns whether it was written.
  write(text: string, x: number, y: number, paint: string, anchor = 0): boolean {
    const { context, bounds } = this;
    const width = textWidth(context, text);
    const left = x - anchor * width;
    const box = { left, right: left + width, top: y - 7, bottom: y + 7 };
    const touches = (other: Box) =>
      box.left < other.right + 6 &&
      other.left < box.right + 6 &&
      box.top < other.bottom &&
      other.top < box.bottom;
    const isInside =
      left >= bounds.left &&
      box.right <= bounds.right &&
      box.top >= bounds.top &&
      box.bottom <= bounds.bottom;
    if (!text || !isInside || this.taken.some(touches)) return false;
    this.reserve(box);
    context.textAlign = "left";
    context.fillStyle = colour(paint);
    context.fillText(text, left, y);
    return true;
  }

  // Centred on x, or else on whichever side has room.
  near(text: string, x: number, y: number, paint: string): boolean {
    return [0.5, 0, 1].some((anchor) => this.write(text, x, y, paint, anchor));
  }
}

export function labelsWithin(context: Context, width: number, height: number): Labels {
  return new Labels(context, { left: 0, top: 0, right: width, bottom: height });
}

// The room that drawAxes needs below a plot.
export const belowPlot = 38;

export interface Axis {
  title: string;
  scale: Scale;
  ticks: Tick[];
}

export function drawAxisBelow(context: Context, labels: Labels, box: Box, axis: Axis): void {
  for (const [value, label] of axis.ticks) {
    const x = Math.round(axis.scale(value));
    context.fillStyle = colour("quiet");
    context.fillRect(x, box.bottom, 1, 4);
    labels.write(label, x, box.bottom + 13, "quiet", 0.5);
  }
  labels.write(axis.title, (box.left + box.right) / 2, box.bottom + 29, "quiet", 0.5);
}

// The title of the upright axis stands in the canvas's first line.
export function drawAxes(context: Context, labels: Labels, box: Box, across: Axis, up: Axis): void {
  labels.write(up.title, 0, 8, "quiet");
  for (const [value, label] of up.ticks) {
    const y = Math.round(up.scale(value));
    context.fillStyle = colour("line");
    context.fillRect(box.left, y, box.right - box.left, 1);
    labels.write(label, box.left - 8, y, "quiet", 1);
  }
  drawAxisBelow(context, labels, box, across);
}

export function clipped(context: Context, box: Box, draw: () => void): void {
  context.save();
  context.beginPath();
  context.rect(box.left, box.top, box.right - box.left, box.bottom - box.top);
  context.clip();
  draw();
  context.restore();
}

export function stroke(context: Context, paint: string, points: number[][], dashes: number[] = []): void {
  context.strokeStyle = colour(paint);
  context.lineWidth = 1.5;
  context.setLineDash(dashes);
  context.beginPath();
  for (const [x, y] of points) context.lineTo(x, y);
  context.stroke();
  context.setLineDash([]);
}

export function upright(
  context: Context,
  paint: string,
  x: number,
  top: number,
  bottom: number,
  dashes?: number[],
): void {
  stroke(
    context,
    paint,
    [top, bottom].map((y) => [x, y]),
    dashes,
  );
}
