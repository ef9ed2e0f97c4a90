// Every rank in every step, as one picture.
import {
  blamed,
  cellOf,
  columnName,
  columnSpan,
  columns,
  data,
  percent,
  rankName,
  ranks,
  time,
} from "./data.js";
import { chart, colour, element, fill, note, roundStep } from "./parts.js";

const heatLeft = 80;
const heatTop = 20;

const measures = {
  "Slower than the other ranks by": (cell) => cell.compute + cell.copy + cell.idle,
  "Waiting for other ranks": (cell) => cell.wait,
  Compute: (cell) => cell.compute,
  Transfer: (cell) => cell.transfer + cell.communication,
  Idle: (cell) => cell.idle,
};
const [relativeMeasure] = Object.keys(measures);

const isPresent = (row, column) => Object.values(cellOf(row, column)).reduce((sum, share) => sum + share) > 0;

// In nanoseconds, by rank and then column.
function heatValues(measure) {
  const values = new Float64Array(ranks.length * columns);
  for (let column = 0; column < columns; column++) {
    const { start, end } = columnSpan(column);
    const own = Float64Array.from(
      ranks,
      (rank) => measures[measure](cellOf(rank.row, column)) * (end - start),
    );
    // A rank that has ended, or has not begun, is no measure for the others.
    const present = own.filter((_, row) => isPresent(row, column)).sort();
    const usual = measure === relativeMeasure ? (present[Math.floor((present.length - 1) / 4)] ?? 0) : 0;
    for (const rank of ranks) values[rank.row * columns + column] = Math.max(own[rank.row] - usual, 0);
  }
  return values;
}

// Warm-up does not set the scale, and noise stays pale.
function hottest(values) {
  const steady = Math.min(data.grid.first_steady, columns - 1);
  const step = (data.grid.edges.at(-1) - data.grid.edges[steady]) / (columns - steady);
  return values.reduce(
    (most, value, index) => (index % columns >= steady ? Math.max(most, value) : most),
    step / 10,
  );
}

function paintHeat(context, values, scale, box) {
  const channels = (name) => [1, 3, 5].map((at) => Number.parseInt(colour(name).slice(at, at + 2), 16));
  const [cold, hot] = [channels("cold"), channels("hot")];
  // Where ranks share a row of pixels, the hottest shows.
  const [width, height] = [
    Math.min(columns, Math.floor(box.width)),
    Math.min(ranks.length, Math.floor(box.height / 3)),
  ];
  const pixels = new Float64Array(width * height);
  values.forEach((value, index) => {
    const pixel =
      Math.floor((Math.floor(index / columns) * height) / ranks.length) * width +
      Math.floor(((index % columns) * width) / columns);
    pixels[pixel] = Math.max(pixels[pixel], Math.min(value / scale, 1));
  });
  const image = new ImageData(width, height);
  pixels.forEach((heat, pixel) => {
    image.data.set([...cold.map((from, channel) => from + (hot[channel] - from) * heat), 255], pixel * 4);
  });
  const small = element("canvas", { width, height });
  small.getContext("2d").putImageData(image, 0, 0);
  context.imageSmoothingEnabled = false;
  context.drawImage(small, heatLeft, heatTop, box.width, box.height);
}

function labelHeat(context, box) {
  const yOf = (rank) => heatTop + ((rank.row + 0.5) * box.height) / ranks.length;
  const taken = [];
  const every = roundStep((ranks.length * 18) / box.height);
  for (const rank of [
    ...ranks.filter((one) => blamed.has(one.rank)),
    ...ranks.filter((one) => one.row % every === 0),
  ]) {
    if (taken.some((y) => Math.abs(y - yOf(rank)) < 13)) continue;
    taken.push(yOf(rank));
    context.fillStyle = colour(blamed.has(rank.rank) ? "alarm" : "quiet");
    context.font = `${blamed.has(rank.rank) ? "bold " : ""}12px system-ui, sans-serif`;
    context.fillText(`rank ${rank.rank}`, 2, yOf(rank));
  }
  context.fillStyle = colour("quiet");
  context.font = "12px system-ui, sans-serif";
  for (let column = 0; column < columns; column += roundStep((columns * 90) / box.width)) {
    context.fillText(
      `step ${column * data.grid.steps_in_column}`,
      heatLeft + (column * box.width) / columns,
      9,
    );
  }
}

export function addHeatMap(reveal) {
  if (data.steps === null)
    return fill(
      "heat",
      note(
        data.no_steps === "as-asked" || data.no_steps === "uneven"
          ? "The program is analysed as a server, with no steps."
          : "No steps were found. Put an NVTX range around one, or name it with --gpu-profile-step.",
      ),
    );
  const choices = Object.keys(measures).slice(ranks.length > 1 ? 0 : 2);
  const select = element(
    "select",
    { "aria-label": "What the colour shows", onchange: () => choose() },
    ...choices.map((name) => element("option", {}, name)),
  );
  const scaleText = element("span", { class: "quiet" });
  const box = { width: 0, height: Math.min(ranks.length * 26, 312) };
  let [values, scale, cursor] = [null, 1, null];
  const cellAt = (x, y) => ({
    row: Math.floor(((y - heatTop) * ranks.length) / box.height),
    column: Math.floor(((x - heatLeft) * columns) / box.width),
  });
  const exists = ({ row, column }) => row >= 0 && row < ranks.length && column >= 0 && column < columns;
  // Of the ranks under the pointer, the one that gives the pixel its colour.
  const hottestAt = (x, y) => {
    const slack = ranks.length * 3 > box.height ? 2 : 0;
    const [from, to] = [cellAt(x, y - slack), cellAt(x, y + slack)];
    const near = ranks
      .slice(Math.max(from.row, 0), Math.max(to.row + 1, 0))
      .map(({ row }) => ({ row, column: from.column }));
    return near
      .filter(exists)
      .sort((a, b) => values[b.row * columns + b.column] - values[a.row * columns + a.column])[0];
  };
  const describe = (x, y) => {
    const cell = cursor?.x === x && cursor.y === y ? cursor : hottestAt(x, y);
    if (!cell) return "";
    const { start, end } = columnSpan(cell.column);
    const value = values[cell.row * columns + cell.column];
    return `${rankName(ranks[cell.row])} on ${ranks[cell.row].host}, ${columnName(cell.column)} (${time(end - start)})\n${select.value}: ${time(Math.round(value))} (${percent(value / (end - start))})`;
  };
  const draw = (context, width) => {
    box.width = Math.max(width - heatLeft, 1);
    paintHeat(context, values, scale, box);
    labelHeat(context, box);
    context.strokeStyle = colour("text");
    if (cursor) context.strokeRect(cursor.x - 4, cursor.y - 4, 8, 8);
  };
  const map = chart(
    "Heat map of ranks and steps. The arrows move, and Enter shows that step in the timeline",
    box.height + heatTop + 6,
    draw,
    describe,
  );
  const choose = () => {
    values = heatValues(select.value);
    scale = hottest(values);
    scaleText.replaceChildren(
      "0 ",
      element("span", {
        class: "swatch",
        style: "width: 8em; background: linear-gradient(90deg, var(--cold), var(--hot))",
      }),
      time(Math.round(scale)),
    );
    map.redraw();
  };
  const open = (cell) => cell && reveal(columnSpan(cell.column), ranks[cell.row].rank);
  map.canvas.addEventListener("click", (event) => open(hottestAt(event.offsetX, event.offsetY)));
  map.canvas.addEventListener("keydown", (event) => {
    if (event.key === "Enter") open(cursor);
    const move = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
    if (!move) return;
    event.preventDefault();
    const next = cursor
      ? { row: cursor.row + move[0], column: cursor.column + move[1] }
      : { row: ranks.find((rank) => blamed.has(rank.rank))?.row ?? 0, column: 0 };
    if (!exists(next)) return;
    cursor = {
      ...next,
      x: heatLeft + ((next.column + 0.5) * box.width) / columns,
      y: heatTop + ((next.row + 0.5) * box.height) / ranks.length,
    };
    map.redraw();
    map.point(cursor.x, cursor.y);
  });
  const hint =
    ranks.length > 1
      ? "A stripe is a rank that is always slow; scattered spots are ranks that pause in turn. "
      : "";
  fill(
    "heat",
    element("div", { class: "controls" }, select, scaleText),
    map.canvas,
    note(`${hint}Click a cell to see it in the timeline.`),
  );
  choose();
}
