// Draws the bars of many lanes at once. Each lane is worked out as one line of pixels, which is then stretched.
// A pixel gets the colours of all its bars by their time, so a lane is paler where it has gaps.
import { type Context, fitted, font, textWidth } from "../base/canvas";
import { element } from "../base/dom";
import { colour } from "../base/theme";
import { count, time } from "../base/units";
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

let channelsByLabel: Rgb[] = [];
document.addEventListener("themechange", () => {
  channelsByLabel = [];
});

function channelsAt(label: number): Rgb {
  channelsByLabel[label] ??= channelsOf(paintOf(labels[label]));
  return channelsByLabel[label];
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

// Returns the places of the bars that are wide enough for more.
function paintLine(lane: Lane, line: Uint8ClampedArray): number[] {
  const { bars } = lane;
  const { span, matches } = view;
  const scale = view.scale * devicePixelRatio;
  const waiting = channelsOf("wait");
  const wide: number[] = [];
  sums.fill(0);
  bars.within(span, (place) => {
    const [from, length] = [(bars.start[place] - span.start) * scale, bars.end[place] - bars.start[place]];
    const size = length * scale;
    const isMatch = matches?.[bars.label[place]];
    const to =
      from + (isMatch ? Math.max(size, 2) : size >= leastParted * devicePixelRatio ? size - 1 : size + 1e-6);
    const shown = matches && !isMatch ? opacityOfUnmatched : 1;
    const [rgb, waited] = [channelsAt(bars.label[place]), bars.wait[place]];
    if (bars.count[place] > 1) {
      if (waited > 0) addSpan(from, to, waiting, (shown * waited) / length);
      addSpan(from, to, rgb, (shown * (bars.busy[place] - waited)) / (length || 1));
    } else {
      if (waited > 0) addSpan(from, Math.min(from + waited * scale, to), waiting, shown);
      addSpan(from + waited * scale, to, rgb, shown);
    }
    if (size >= 2 * leastParted * devicePixelRatio && shown === 1) wide.push(place);
  });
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
      const ink = 2 * bars.busy[place] > end - start ? inkOn(channelsAt(bars.label[place])) : colour("text");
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
    write(waited, end, formsOfName(lane, name, end - start), inkOn(channelsAt(bars.label[place])));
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
