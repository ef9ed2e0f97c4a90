// Zooming into a chart, by dragging over it or by keys.
import { element } from "../base/dom";
import { linked } from "../base/link";
import { type Box, clamp } from "./axes";

// The part of an axis that is shown, in whole units. It calls `changed` for any but the first.
export class Zoom {
  from = 0;
  to = 1;
  private readonly keep: (value: string | null) => void;

  constructor(
    key: string,
    private readonly whole: number[],
    private readonly least: number,
    private readonly changed: () => void,
    usual = whole,
  ) {
    let isReady = false;
    this.keep = linked(key, (kept) => {
      const [from, to] = kept?.split("_").map(Number) ?? [];
      this.limit(Number.isFinite(from + to) ? [from, to] : usual);
      if (isReady) changed();
    });
    isReady = true;
  }

  private limit([from, to]: number[]): void {
    const [first, last] = this.whole;
    const length = Math.min(Math.max(Math.ceil(to) - Math.floor(from), this.least), last - first);
    this.from = clamp(Math.floor(from), first, last - length);
    this.to = this.from + length;
  }

  get length(): number {
    return this.to - this.from;
  }

  get isWhole(): boolean {
    return this.length === this.whole[1] - this.whole[0];
  }

  show(from = this.whole[0], to = this.whole[1]): void {
    this.limit([from, to]);
    this.keep(`${this.from}_${this.to}`);
    this.changed();
  }

  scaleAround(factor: number, value = (this.from + this.to) / 2): void {
    this.show(value - (factor * this.length) / 2, value + (factor * this.length) / 2);
  }

  // Moves, if it has to, so that it has that value.
  include(value: number): void {
    if (value >= this.from && value <= this.to) return;
    const from = Math.round(value - this.length / 2);
    this.show(from, from + this.length);
  }
}

// `around` gives a value for each axis.
export function zoomKeys(axes: Zoom[], around: () => (number | undefined)[]): Record<string, () => void> {
  const scale = (factor: number) => () => {
    for (const [place, axis] of axes.entries()) axis.scaleAround(factor, around()[place]);
  };
  const showAll = () => {
    for (const axis of axes) axis.show();
  };
  return { "+": scale(0.5), "=": scale(0.5), "-": scale(2), "0": showAll };
}

// A shorter drag is a click.
export const leastDrag = 6;

interface Brush {
  // Both are in the canvas's pixels.
  select(box: Box): void;
  click(x: number, y: number): void;
  hasHeight?: boolean;
}

export function addBrush(canvas: HTMLCanvasElement, brush: Brush): void {
  const mark = element("div", { class: "brush" });
  let start: PointerEvent | null = null;
  const boxTo = (from: PointerEvent, to: PointerEvent): Box => {
    const [left, right] = [from.offsetX, to.offsetX].sort((a, b) => a - b);
    const [top, bottom] = brush.hasHeight
      ? [from.offsetY, to.offsetY].sort((a, b) => a - b)
      : [0, canvas.clientHeight];
    return { left, right, top, bottom };
  };
  const isDrag = (box: Box) =>
    Math.max(box.right - box.left, brush.hasHeight ? box.bottom - box.top : 0) >= leastDrag;
  const end = () => {
    start = null;
    mark.remove();
  };
  canvas.classList.add("brushed");
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    start = event;
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    const box = start && boxTo(start, event);
    if (!box || !isDrag(box)) return;
    const { left, top } = canvas.getBoundingClientRect();
    mark.style.cssText = `left: ${left + box.left}px; top: ${top + box.top}px;
      width: ${box.right - box.left}px; height: ${box.bottom - box.top}px`;
    canvas.after(mark);
  });
  canvas.addEventListener("pointercancel", end);
  canvas.addEventListener("pointerup", (event) => {
    if (start === null) return;
    const box = boxTo(start, event);
    end();
    if (isDrag(box)) brush.select(box);
    else brush.click(event.offsetX, event.offsetY);
  });
}
