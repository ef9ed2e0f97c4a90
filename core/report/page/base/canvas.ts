// A canvas that keeps itself sharp and in the theme's colours, and says what is under the pointer.
import { element } from "./dom";
import { showTip } from "./tip";

export type Context = CanvasRenderingContext2D;

export interface Chart {
  canvas: HTMLCanvasElement;
  redraw(): void;
  // For the keyboard: says what is at that point, beside it.
  point(x: number, y: number): void;
}

export const font = (size = 12, isBold = false): string =>
  `${isBold ? "bold " : ""}${size}px system-ui, sans-serif`;

// `height` is in pixels, or a length of CSS. `describe` returns what to say of a point.
export function chart(
  label: string,
  height: number | string,
  draw: (context: Context, width: number, height: number) => void,
  describe: (x: number, y: number) => string,
): Chart {
  const canvas = element("canvas", { tabindex: 0, role: "application", "aria-label": label });
  canvas.style.height = typeof height === "number" ? `${height}px` : height;
  const context = canvas.getContext("2d") as Context;
  const redraw = () => {
    const [width, tall] = [canvas.clientWidth, canvas.clientHeight];
    if (width === 0) return;
    const [across, down] = [width, tall].map((size) => Math.round(size * devicePixelRatio));
    if (canvas.width !== across || canvas.height !== down)
      Object.assign(canvas, { width: across, height: down });
    context.save();
    context.clearRect(0, 0, across, down);
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = font();
    context.textBaseline = "middle";
    draw(context, width, tall);
    context.restore();
  };
  new ResizeObserver(redraw).observe(canvas);
  document.addEventListener("themechange", redraw);
  canvas.addEventListener("pointermove", (event) =>
    showTip(
      "pointer",
      event.buttons ? "" : describe(event.offsetX, event.offsetY),
      event.clientX,
      event.clientY,
    ),
  );
  canvas.addEventListener("pointerleave", () => showTip("pointer", ""));
  canvas.addEventListener("blur", () => showTip("keyboard", ""));
  const point = (x: number, y: number) => {
    const box = canvas.getBoundingClientRect();
    showTip("keyboard", describe(x, y), box.left + x, box.top + y);
  };
  return { canvas, redraw, point };
}

const widths = new Map<string, number>();

// In the context's font. Measuring is slow, so each letter is measured once.
export function textWidth(context: Context, text: string): number {
  const face = context.font;
  let sum = 0;
  for (const letter of text) {
    const width = widths.get(face + letter) ?? context.measureText(letter).width;
    widths.set(face + letter, width);
    sum += width;
  }
  return sum;
}

// The text, or its start and an ellipsis, within that width. Nothing if too little of it fits to be read.
export function fitted(context: Context, text: string, width: number): string {
  const leastLetters = 3;
  const narrowestLetter = 3;
  const letters = [...text.slice(0, Math.max(width, 0) / narrowestLetter + 1)];
  let used = textWidth(context, letters.join(""));
  if (used <= width) return letters.join("");
  used += textWidth(context, "\u2026");
  while (letters.length > 0 && used > width) used -= textWidth(context, letters.pop() ?? "");
  return letters.length < leastLetters ? "" : `${letters.join("")}\u2026`;
}
