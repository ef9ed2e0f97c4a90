// What the sections are built of. Text only ever enters the page as text nodes, never as markup.
import { count, partNames, percent, time } from "./data.js";

export function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
    else made.setAttribute(name, value);
  }
  made.append(...children.filter((child) => child !== null));
  return made;
}

export function fill(section, ...children) {
  document.getElementById(section).append(...children.filter((child) => child !== null));
}

export function note(...children) {
  return element("p", { class: "quiet" }, ...children);
}

export function button(label, onclick) {
  return element("button", { type: "button", onclick }, label);
}

export function total(parts) {
  return Object.values(parts).reduce((sum, part) => sum + part, 0);
}

export function bar(parts, extraClass = "") {
  const shown = Object.entries(parts).filter(([, ns]) => ns > 0);
  const label = shown.map(([part, ns]) => `${partNames[part]} ${percent(ns / total(parts))}`).join(", ");
  const pieces = shown.map(([part, ns]) =>
    element("span", {
      class: part,
      style: `flex: ${ns / total(parts)}`,
      title: `${partNames[part]}: ${time(ns)}`,
    }),
  );
  return element("div", { class: `bar ${extraClass}`, role: "img", "aria-label": label }, ...pieces);
}

export function legend(parts, withShares) {
  const entries = Object.entries(parts)
    .filter(([, ns]) => ns > 0)
    .map(([part, ns]) =>
      element(
        "span",
        {},
        element("span", { class: `swatch ${part}` }),
        partNames[part],
        withShares ? ` ${percent(ns / total(parts))}` : "",
      ),
    );
  return element("div", { class: "controls" }, ...entries);
}

export function foldedStack(title, stack, own) {
  const isOwn = (frame) => ["function", "file", "line"].every((part) => frame[part] === own?.[part]);
  const marked = stack.findLastIndex(isOwn);
  const rows = stack.map((frame, place) => {
    const file = `${frame.file ?? "?"}${frame.line === null ? "" : `:${frame.line}`}`;
    return element(
      "li",
      {},
      element(place === marked ? "strong" : "span", {}, `${file} in ${frame.function}`),
    );
  });
  return element(
    "details",
    { class: "stack" },
    element("summary", {}, `${title}, outermost frame first`),
    element("ol", {}, ...rows),
  );
}

export function showTip(text, x, y) {
  const tip = document.getElementById("tip");
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  tip.style.left = `${Math.max(0, Math.min(x + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${y + 18 + tip.offsetHeight > innerHeight ? y - tip.offsetHeight - 8 : y + 18}px`;
}

export function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

// Scrolling under a resting pointer sends events too, which must not take the tip from the keyboard.
const pointer = { place: "", ownsTip: true };
document.addEventListener(
  "pointermove",
  (event) => {
    const place = `${event.screenX} ${event.screenY}`;
    pointer.ownsTip ||= place !== pointer.place;
    pointer.place = place;
  },
  { capture: true },
);

// A canvas that keeps itself sharp and in the theme's colours. `draw` gets a context and the width;
// `describe` gets a point, and returns what to say of it.
export function chart(label, height, draw, describe) {
  const canvas = element("canvas", {
    tabindex: 0,
    role: "application",
    "aria-label": label,
    style: `height: ${height}px`,
  });
  const redraw = () => {
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = "12px system-ui, sans-serif";
    context.textBaseline = "middle";
    draw(context, canvas.clientWidth);
  };
  new ResizeObserver(redraw).observe(canvas);
  document.addEventListener("themechange", redraw);
  canvas.addEventListener("pointermove", (event) => {
    if (pointer.ownsTip) showTip(describe(event.offsetX, event.offsetY), event.clientX, event.clientY);
  });
  canvas.addEventListener("pointerleave", () => pointer.ownsTip && showTip(""));
  canvas.addEventListener("blur", () => showTip(""));
  // For the keyboard: says what is at that point, beside it.
  const point = (x, y) => {
    const box = canvas.getBoundingClientRect();
    pointer.ownsTip = false;
    showTip(describe(x, y), box.left + x, box.top + y);
  };
  return { canvas, redraw, point };
}

// 1, 2 or 5 times a power of ten.
export function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => step >= least);
}

const longestUnbrokenText = 24;

// A table that sorts by any column, filters by the text of its rows, and shows them a few at a time.
// A column has a `title`, a `value` of a row to sort by, and maybe `show`, which words that value.
export function table(name, rows, columns, { first = 15, rowClass = () => "" } = {}) {
  const state = { order: null, descending: false, limit: first };
  const body = element("tbody");
  const status = element("span", { class: "quiet", role: "status" });
  const filter = element("input", {
    type: "search",
    placeholder: "Filter",
    "aria-label": `Filter the ${name}`,
    oninput: () => update(),
  });
  const more = button("Show more", () => {
    state.limit += 200;
    update();
  });
  const classOf = (column) => (column.show && !column.words ? "" : "words");
  const cell = (column, row) => {
    const value = column.value(row);
    const shown =
      value === null
        ? "?"
        : column.show
          ? column.show(value, row, state.order === null && !filter.value)
          : value;
    // Beside a column of long names, a short text would be broken inside its words.
    const fit = classOf(column) && String(shown).length <= longestUnbrokenText ? " short" : "";
    return element("td", { class: classOf(column) + fit, "data-value": value ?? "" }, shown);
  };
  const collator = new Intl.Collator("en", { numeric: true });
  const compare = (a, b) => (typeof a === "string" ? collator.compare(a, b) : (a ?? -1) - (b ?? -1));
  const update = () => {
    const wanted = filter.value.toLowerCase();
    const texts = columns.filter((column) => classOf(column) === "words" || column === columns[0]);
    const kept = rows.filter((row) =>
      texts.some((column) => String(column.value(row)).toLowerCase().includes(wanted)),
    );
    if (state.order)
      kept.sort((a, b) => compare(state.order.value(a), state.order.value(b)) * (state.descending ? -1 : 1));
    const shown = kept.slice(0, state.limit);
    body.replaceChildren(
      ...shown.map((row) =>
        element("tr", { class: rowClass(row) }, ...columns.map((column) => cell(column, row))),
      ),
    );
    status.textContent =
      shown.length < rows.length ? `${count(shown.length)} of ${count(rows.length)} ${name}` : "";
    more.hidden = shown.length === kept.length;
  };
  const headings = columns.map((column, index) => {
    const sort = () => {
      state.descending = state.order === column ? !state.descending : classOf(column) === "" && index > 0;
      state.order = column;
      for (const heading of headings) heading.removeAttribute("aria-sort");
      headings[index].setAttribute("aria-sort", state.descending ? "descending" : "ascending");
      update();
    };
    return element("th", { scope: "col", class: classOf(column) }, button(column.title, sort));
  });
  update();
  const grid = element(
    "table",
    { "aria-label": name },
    element("thead", {}, element("tr", {}, ...headings)),
    body,
  );
  return element(
    "div",
    {},
    element("div", { class: "rows" }, grid),
    rows.length > 4 ? element("div", { class: "controls" }, filter, more, status) : null,
  );
}
