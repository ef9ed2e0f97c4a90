// The colours of the timeline's bars. timeline.css has their values.
import type { Context } from "../base/canvas";
import { element } from "../base/dom";
import { colour } from "../base/theme";
import type { Label } from "./held";

// What a label's paint stands for, in the legend's order. Those that share a colour share an entry.
export const paintNames: Record<string, string> = {
  matmul: "matmul",
  convolution: "convolution",
  attention: "attention",
  normalisation: "normalisation",
  elementwise: "elementwise",
  reduction: "reduction",
  optimizer: "optimizer",
  copy: "copies, memory",
  other: "other",
  transfer: "communication",
  wait: "waiting",
  gap: "idle",
  own: "your code",
  library: "library code",
};

const sameAs: Record<string, string> = { memory: "copy", communication: "transfer" };
const rangeTints = 4;

export function paintOf({ name, paint }: Label): string {
  if (paint !== "range") return sameAs[paint] ?? paint;
  // By the name less its numbers, so that the ranges of all steps look alike.
  const hash = [...name.replace(/\d/g, "")].reduce(
    (sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 1009,
    0,
  );
  return `range-${hash % rangeTints}`;
}

export type Rgb = [number, number, number];

export function channelsOf(paint: string): Rgb {
  const hex = colour(paint).slice(1);
  const digits = hex.length / 3;
  return [0, 1, 2].map((place) =>
    Number.parseInt(hex.slice(place * digits, (place + 1) * digits).repeat(2 / digits), 16),
  ) as Rgb;
}

export function inkOn([red, green, blue]: Rgb): string {
  return 0.3 * red + 0.59 * green + 0.11 * blue > 125 ? "#000" : "#fff";
}

// Slanting lines on nothing.
export function hatching(context: Context, ink: string): CanvasPattern | string {
  const tile = element("canvas", { width: 8, height: 8 });
  const pen = tile.getContext("2d") as Context;
  pen.strokeStyle = ink;
  pen.stroke(new Path2D("M-1 9 9 -1 M-1 1 1 -1 M7 9 9 7"));
  return context.createPattern(tile, "repeat") ?? ink;
}
