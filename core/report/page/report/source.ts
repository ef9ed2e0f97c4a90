// The lines of the user's code, beside stacks; and a copy of the page that has none.
import { button, element, note } from "../base/dom";
import { frameList, frameText, type Where } from "../base/stack";
import { data } from "./profile";

// As it was loaded, before any section was made.
const pristine = document.documentElement.cloneNode(true) as HTMLElement;

const sources = new Map(Object.entries(data.sources));
const linesAround = 3;

// Null if the page does not have that line.
export function sourceAt({ file, line }: Where, around = linesAround): HTMLElement | null {
  const source = sources.get(file ?? "");
  if (line === null || source?.lines[line] === undefined) return null;
  const numbers = Array.from({ length: 2 * around + 1 }, (_, place) => line - around + place).filter(
    (number) => number in source.lines,
  );
  const texts = numbers.map((number) => source.lines[number]);
  const indent = Math.min(...texts.filter(Boolean).map((text) => text.search(/\S/)));
  const rows = numbers.map((number, place) =>
    element(number === line ? "mark" : "span", { "data-line": number }, texts[place].slice(indent)),
  );
  const caution = source.changed
    ? note("The file was changed or copied after the job began, so its lines may have moved.")
    : null;
  return element("div", { class: "source" }, element("pre", {}, ...rows), caution);
}

// The user's own line and its source come first, since a stack may have a hundred frames.
export function stackWithSource(title: string, where: Where, hasOwn: boolean): HTMLElement {
  return element(
    "div",
    { class: "stack" },
    hasOwn ? element("h4", {}, frameText(where)) : null,
    hasOwn ? sourceAt(where) : null,
    element("h4", {}, `${title}, outermost frame first`),
    frameList(where, hasOwn),
  );
}

function saveWithoutSource(): void {
  const script = pristine.querySelector("#data") as HTMLElement;
  script.textContent = JSON.stringify({ ...JSON.parse(script.textContent ?? ""), sources: {} }).replaceAll(
    "<",
    "\\u003c",
  );
  const href = URL.createObjectURL(
    new Blob([`<!DOCTYPE html>\n${pristine.outerHTML}`], { type: "text/html" }),
  );
  element("a", { href, download: "report-without-source.html" }).click();
}

// Null if the page has no source.
export function sharingButton(): HTMLElement | null {
  return sources.size > 0 ? button("Save a copy without source", saveWithoutSource) : null;
}
