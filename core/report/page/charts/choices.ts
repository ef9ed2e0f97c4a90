// The controls of the charts. Each keeps its choice in the page's address.
import { type Child, controls, element } from "../base/dom";
import { linked } from "../base/link";

export interface Choice {
  element: HTMLElement;
  value(): string;
}

// `options` are values with their labels. `changed` is not called for the first value, whatever that is.
export function choice(
  key: string,
  label: string,
  options: string[][],
  changed: () => void,
  usual = options[0][0],
): Choice {
  const select = element(
    "select",
    { "data-choice": key },
    ...options.map(([value, words]) => element("option", { value }, words ?? value)),
  );
  let isReady = false;
  const keep = linked(key, (kept) => {
    select.value = options.find(([value]) => value === kept)?.[0] ?? usual;
    if (isReady) changed();
  });
  isReady = true;
  select.addEventListener("change", () => {
    keep(select.value === usual ? null : select.value);
    changed();
  });
  const whole = element("label", {}, `${label} `, select);
  whole.hidden = options.length < 2;
  return { element: whole, value: () => select.value };
}

export function onKeys(target: HTMLElement, actions: Record<string, () => void>): void {
  target.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key]();
  });
}

// Left and right move by one, Page Up and Page Down by ten, and Home and End as far as they can.
export function keysAlong(move: (by: number) => void): Record<string, () => void> {
  const moves = { ArrowLeft: -1, ArrowRight: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity };
  return Object.fromEntries(Object.entries(moves).map(([key, by]) => [key, () => move(by)]));
}

export function chartLegend(...entries: Child[]): HTMLElement {
  const legend = controls(...entries);
  legend.classList.add("chart-legend");
  return legend;
}

// An entry of a legend for a line.
export function lineSwatch(paint: string, words: string, style = "solid"): HTMLElement {
  const line = element("span", { class: "swatch stroke", style: `border-top: 2px ${style} var(--${paint})` });
  return element("span", {}, line, words);
}

// Once, shortly before it is scrolled into view.
export function whenNear(target: Element, action: () => void): void {
  const observer = new IntersectionObserver(
    (entries) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      observer.disconnect();
      action();
    },
    { rootMargin: "400px" },
  );
  observer.observe(target);
}
