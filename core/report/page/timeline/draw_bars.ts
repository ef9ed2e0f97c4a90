// Draws the bars of many lanes at once. Each lane is worked out as one line of pixels, which is then stretched.
// A pixel gets the colours of all its bars by their time, so a lane is paler where it has gaps.
import { type Context, fitted, font, textWidth } from "../base/canvas";
import { element } from "../base/dom";
import { colour } from "../base/theme";
import { count, time } from "../base/units";
import type { Bars } from "./bars";
import { type Lane, labels } from "./held";
import { channelsOf, hatching, inkOn, paintOf, type Rgb } from "./paints";
import type { Row } from "./rows";
import { view } from "./view";

// In pixels. From the first a bar is set off from the next, and from the second it has its name.
const leastParted = 5;
const leastNamed = 34;
// A bar that is far narrower than a pixel still shows. Not so a gap, as each two kernels have one.
const leastOpacity = 0.35;
const opacityOfUnmatched = 0.12;

const channelsByLabel: Rgb[] = [];
let waiting: Rgb = [0, 0, 0];
document.addEventListener("themechange", () => channelsByLabel.splice(0));

// The lanes that the page makes add labels when they are first used.
function learnColours(): void {
  if (channelsByLabel.length === 0) waiting = channelsOf("wait");
  for (const label of labels.slice(channelsByLabel.length)) channelsByLabel.push(channelsOf(paintOf(label)));
}

// For each pixel: red, green and blue, each times the opacity; and the opacity.
let sums = new Float32Array(0);

function addSpan(from: number, to: number, rgb: Rgb, opacity: number): void {
  const end = Math.min(to, sums.length / 4);
  for (let pixel = Math.max(Math.floor(from), 0); pixel < end; pixel++) {
    const part = Math.max(Math.min(end, pixel + 1) - Math.max(from, pixel), 1e-4) * opacity;
    sums[4 * pixel] += rgb[0] * part;
    sums[4 * pixel + 1] += rgb[1] * part;
    sums[4 * pixel + 2] += rgb[2] * part;
    sums[4 * pixel + 3] += part;
  }
}

// Returns whether the bar is wide enough for more.
function addBar(bars: Bars, place: number, from: number, scale: number): boolean {
  const length = bars.end[place] - bars.start[place];
  const size = length * scale;
  const isMatch = view.matches?.[bars.label[place]];
  const to =
    from + (isMatch ? Math.max(size, 2) : size >= leastParted * devicePixelRatio ? size - 1 : size + 1e-6);
  const shown = view.matches && !isMatch ? opacityOfUnmatched : 1;
  const rgb = channelsByLabel[bars.label[place]];
  const waited = bars.wait[place];
  if (bars.count[place] > 1) {
    if (waited > 0) addSpan(from, to, waiting, (shown * waited) / length);
    addSpan(from, to, rgb, (shown * (bars.busy[place] - waited)) / (length || 1));
  } else {
    if (waited > 0) addSpan(from, Math.min(from + waited * scale, to), waiting, shown);
    addSpan(from + waited * scale, to, rgb, shown);
  }
  return size >= 2 * leastParted * devicePixelRatio && shown === 1;
}

// Returns the places of the bars that are wide enough for more.
function paintLine(lane: Lane, line: Uint8ClampedArray): number[] {
  const { bars } = lane;
  learnColours();
  const { start, end, busy, wait, label } = bars;
  const { span, matches } = view;
  const scale = view.scale * devicePixelRatio;
  const wide: number[] = [];
  const pixels = sums.fill(0);
  const weight = scale * (matches ? opacityOfUnmatched : 1);
  const last = bars.firstAfter(span.end);
  for (let place = bars.firstFrom(span.start); place < last; place++) {
    const from = (start[place] - span.start) * scale;
    // The whole window has hundreds of thousands of bars, nearly all of which lie inside one pixel.
    const pixel = from | 0;
    if (
      from < 0 ||
      (end[place] - span.start) * scale >= pixel + 1 ||
      wait[place] > 0 ||
      matches?.[label[place]]
    ) {
      if (end[place] >= span.start && addBar(bars, place, from, scale)) wide.push(place);
      continue;
    }
    const rgb = channelsByLabel[label[place]];
    const part = busy[place] * weight + 1e-6;
    pixels[4 * pixel] += rgb[0] * part;
    pixels[4 * pixel + 1] += rgb[1] * part;
    pixels[4 * pixel + 2] += rgb[2] * part;
    pixels[4 * pixel + 3] += part;
  }
  const least = matches || lane.kind === "idle" ? 0 : leastOpacity;
  for (let at = 0; at < sums.length; at += 4) {
    const opacity = sums[at + 3];
    if (opacity <= 0) continue;
    for (let channel = at; channel < at + 3; channel++) line[channel] = sums[channel] / opacity;
    line[at + 3] = 255 * (least + (1 - least) * opacity);
  }
  return wide;
}

// The longest comes first.
function formsOfName({ kind }: Lane, name: string, length: number): string[] {
  if (kind === "idle") return [`idle ${time(length)}`, time(length)];
  if (kind === "steps") return [`${name}, ${time(length)}`, name, name.slice("step ".length)];
  return kind === "path" ? [name, name.split(":")[0]] : [name];
}

function nameBars(
  context: Context,
  lane: Lane,
  places: number[],
  top: number,
  height: number,
  hatch: CanvasPattern | string,
): void {
  const { bars } = lane;
  const write = (start: number, end: number, texts: string[], ink: string) => {
    const left = Math.max(view.x(start), view.left) + 3;
    const room = Math.min(view.x(end), view.width) - left - 3;
    if (room < leastNamed - 6) return;
    // Of several forms, the first that fits whole: a number that is cut would mislead.
    const text =
      texts.length === 1
        ? fitted(context, texts[0], room)
        : texts.find((one) => textWidth(context, one) <= room);
    context.fillStyle = ink;
    context.fillText(text ?? "", left, top + height / 2 + 1);
  };
  for (const place of places) {
    const [start, end, { name }] = [bars.start[place], bars.end[place], labels[bars.label[place]]];
    if (bars.count[place] > 1) {
      const ink =
        2 * bars.busy[place] > end - start ? inkOn(channelsByLabel[bars.label[place]]) : colour("text");
      write(
        start,
        end,
        lane.kind === "idle" ? ["short gaps", ""] : [`${count(bars.count[place])} merged`, "merged"],
        ink,
      );
      continue;
    }
    const waited = start + bars.wait[place];
    if (waited > start && waited > view.span.start) {
      const left = Math.max(view.x(start), view.left);
      context.fillStyle = hatch;
      context.fillRect(left, top + 1, Math.min(view.x(waited), view.width) - left, height - 2);
      write(
        start,
        waited,
        [`waiting ${time(waited - start)} in ${name}`, `waiting ${time(waited - start)}`, "waiting"],
        "#000",
      );
    }
    write(waited, end, formsOfName(lane, name, end - start), inkOn(channelsByLabel[bars.label[place]]));
  }
}

const lines = element("canvas");

export function drawBars(context: Context, rows: Row[]): void {
  const width = Math.round((view.width - view.left) * devicePixelRatio);
  const shown = rows.flatMap((row) => (row.lane ? [{ row, lane: row.lane }] : []));
  if (width < 1 || shown.length === 0) return;
  if (sums.length !== 4 * width) sums = new Float32Array(4 * width);
  if (lines.width !== width || lines.height < shown.length)
    Object.assign(lines, { width, height: shown.length });
  const image = new ImageData(width, shown.length);
  const wide = shown.map(({ lane }, line) => paintLine(lane, image.data.subarray(4 * width * line)));
  lines.getContext("2d")?.putImageData(image, 0, 0);
  context.imageSmoothingEnabled = false;
  context.font = font(11);
  const hatch = hatching(context, "#0004");
  shown.forEach(({ row }, line) => {
    context.drawImage(
      lines,
      0,
      line,
      width,
      1,
      view.left,
      view.y(row) + 1,
      view.width - view.left,
      row.height - 2,
    );
  });
  shown.forEach(({ row, lane }, line) => {
    nameBars(context, lane, wide[line], view.y(row), row.height, hatch);
  });
}
