// A table that sorts by any column, filters by the text of its rows, and shows them a few at a time.
import { button, type Child, controls, element } from "./dom";
import { linked } from "./link";
import { count } from "./units";

export type Value = string | number | null;

export interface Column<Row> {
  title: string;
  // To sort and to filter by.
  value(row: Row): Value;
  // Words the value. A column that has this is of numbers, unless it is marked as `words`.
  show?(value: Value, row: Row, isInOrder: boolean): Child;
  words?: boolean;
}

interface Options<Row> {
  first?: number;
  rowClass?(row: Row): string;
  // Under which the address keeps its order and its filter.
  linkKey?: string;
}

const longestUnbrokenText = 24;
const rowsAtATime = 200;
const collator = new Intl.Collator("en", { numeric: true });

function compare(a: Value, b: Value): number {
  if (a === null || b === null) return Number(b === null) - Number(a === null);
  return typeof a === "string" ? collator.compare(a, String(b)) : a - Number(b);
}

export function table<Row>(
  name: string,
  rows: Row[],
  columns: Column<Row>[],
  options: Options<Row> = {},
): HTMLElement {
  // `order` is the place of the column to sort by.
  const state = { order: -1, descending: false, limit: options.first ?? 15 };
  const body = element("tbody");
  const status = element("span", { class: "quiet", role: "status" });
  const filter = element("input", {
    type: "search",
    placeholder: "Filter",
    "aria-label": `Filter the ${name}`,
    oninput: () => choose(),
  });
  const more = button("Show more", () => {
    state.limit += rowsAtATime;
    update();
  });
  const isWords = (column: Column<Row>) => !column.show || column.words === true;
  const cell = (column: Column<Row>, row: Row) => {
    const value = column.value(row);
    const shown =
      value === null ? "?" : (column.show?.(value, row, state.order < 0 && !filter.value) ?? String(value));
    // Beside a column of long names, a short text would be broken inside its words.
    const fit = String(shown).length <= longestUnbrokenText ? "words short" : "words";
    return element("td", { class: isWords(column) ? fit : "", "data-value": value ?? "" }, shown);
  };
  const headings = columns.map((column, index) => {
    const sort = () => {
      state.descending = state.order === index ? !state.descending : !isWords(column) && index > 0;
      state.order = index;
      choose();
    };
    return element("th", { scope: "col", class: isWords(column) ? "words" : "" }, button(column.title, sort));
  });
  const update = () => {
    const wanted = filter.value.trim().toLowerCase();
    const texts = columns.filter((column, index) => isWords(column) || index === 0);
    const kept = rows.filter(
      (row) =>
        !wanted ||
        texts.some((column) =>
          String(column.value(row) ?? "")
            .toLowerCase()
            .includes(wanted),
        ),
    );
    const order: Column<Row> | undefined = columns[state.order];
    if (order) kept.sort((a, b) => compare(order.value(a), order.value(b)) * (state.descending ? -1 : 1));
    const shown = kept.slice(0, state.limit);
    body.replaceChildren(
      ...shown.map((row) =>
        element(
          "tr",
          { class: options.rowClass?.(row) ?? "" },
          ...columns.map((column) => cell(column, row)),
        ),
      ),
    );
    for (const heading of headings) heading.removeAttribute("aria-sort");
    headings[state.order]?.setAttribute("aria-sort", state.descending ? "descending" : "ascending");
    status.textContent =
      shown.length < rows.length ? `${count(shown.length)} of ${count(rows.length)} ${name}` : "";
    more.hidden = shown.length === kept.length;
  };
  // "2d:gemm" is sorted by the third column, descending, and filtered.
  const restore = (kept: string | null) => {
    const [, order = "-1", descending, text = ""] = kept?.match(/^(-?\d+)(d?):(.*)$/s) ?? [];
    Object.assign(state, { order: Number(order), descending: descending === "d" });
    filter.value = text;
    update();
  };
  const keep = options.linkKey ? linked(options.linkKey, restore) : null;
  if (keep === null) update();
  const choose = () => {
    update();
    keep?.(
      state.order < 0 && !filter.value
        ? null
        : `${state.order}${state.descending ? "d" : ""}:${filter.value}`,
    );
  };
  const grid = element(
    "table",
    { "aria-label": name },
    element("thead", {}, element("tr", {}, ...headings)),
    body,
  );
  return element(
    "div",
    { class: "table" },
    element("div", { class: "rows" }, grid),
    rows.length > 4 ? controls(filter, more, status) : null,
  );
}
