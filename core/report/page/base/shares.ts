// How GPU time divides into its parts, as a bar with a legend.
import { controls, element } from "./dom";
import { percent, time } from "./units";

export const partNames = {
  compute: "compute",
  communication: "communication",
  transfer: "transfer",
  wait: "waiting for other ranks",
  copy: "copies",
  idle: "idle",
};

export type Part = keyof typeof partNames;
export type Parts = Record<Part, number>;

function partsShown(parts: Parts): { part: Part; ns: number; share: number }[] {
  const total = Object.values(parts).reduce((sum, part) => sum + part, 0);
  return (Object.keys(partNames) as Part[])
    .filter((part) => parts[part] > 0)
    .map((part) => ({ part, ns: parts[part], share: parts[part] / total }));
}

export function sharesText(parts: Parts): string {
  return partsShown(parts)
    .map(({ part, share }) => `${partNames[part]} ${percent(share)}`)
    .join(", ");
}

export function bar(parts: Parts, extraClass = ""): HTMLElement {
  const pieces = partsShown(parts).map(({ part, ns, share }) =>
    element("span", { class: part, style: `flex: ${share}`, title: `${partNames[part]}: ${time(ns)}` }),
  );
  return element(
    "div",
    { class: `bar ${extraClass}`, role: "img", "aria-label": sharesText(parts) },
    ...pieces,
  );
}

export function legend(parts: Parts, withShares: boolean): HTMLElement {
  const entries = partsShown(parts).map(({ part, share }) =>
    element(
      "span",
      {},
      element("span", { class: `swatch ${part}` }),
      partNames[part],
      withShares ? ` ${percent(share)}` : "",
    ),
  );
  return controls(...entries);
}
