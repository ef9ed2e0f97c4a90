// Stacks, as lists of frames.
import { element } from "./dom";

export interface Frame {
  function: string;
  file: string | null;
  line: number | null;
}

// The innermost frame of the user's own code, and the whole stack with its outermost frame first.
export interface Where extends Frame {
  stack: Frame[];
}

export function frameText(frame: Frame): string {
  return `${frame.file ?? "?"}${frame.line === null ? "" : `:${frame.line}`} in ${frame.function}`;
}

// With the user's own frame in bold, if `where` is one.
export function frameList(where: Where, hasOwn = true): HTMLElement {
  const own = hasOwn ? where.stack.map(frameText).lastIndexOf(frameText(where)) : -1;
  const rows = where.stack.map((frame, place) =>
    element("li", {}, element(place === own ? "strong" : "span", {}, frameText(frame))),
  );
  return element("ol", {}, ...rows);
}

export function foldedStack(title: string, where: Where): HTMLElement {
  return element(
    "details",
    { class: "stack" },
    element("summary", {}, `${title}, outermost frame first`),
    frameList(where),
  );
}
