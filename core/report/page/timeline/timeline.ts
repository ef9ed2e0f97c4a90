// The timeline's section: its controls, its canvas and its panel of details.
import "./timeline.css";
import { type Context, chart } from "../base/canvas";
import { button, type Child, controls, element, fill, note, replace, swatch } from "../base/dom";
import { currentLink, goToSection, linked } from "../base/link";
import { capitalised, count, time } from "../base/units";
import type { Reveal } from "../report/profile";
import { keepInAddress } from "./address";
import { overlap } from "./bars";
import { commandFor, coverageText, offer } from "./coverage";
import { eventDetails, factList } from "./details";
import { drawAxis } from "./draw_axis";
import { drawBackdrop, drawMarks } from "./draw_marks";
import { drawRows, widthOfNames } from "./draw_rows";
import { evidenceDetails, showEvidence } from "./evidence";
import { criticalPath, evidence, held, labels, stretches } from "./held";
import { keyActions, listenToKeys } from "./keys";
import { measureDetails } from "./measure";
import { paintNames, paintOf } from "./paints";
import { describePoint, drag, listenToPointer } from "./pointer";
import { fixedHeight, fixedRows } from "./rows";
import { goToMatch, search } from "./search";
import { view } from "./view";

function draw(context: Context, width: number, height: number): void {
  Object.assign(view, { width, height });
  view.left = widthOfNames(context, view.rows);
  drawBackdrop(context);
  drawRows(
    context,
    view.rows.filter((row) => view.y(row) + row.height > fixedHeight && view.y(row) < height),
  );
  context.clearRect(0, 0, width, fixedHeight);
  drawAxis(context);
  drawRows(context, fixedRows);
  drawMarks(context);
}

function help(): Child[] {
  const pointer: [string, string][] = [
    ["Click", "select an event; on a name with an arrow, open or close it"],
    ["Drag", "measure those rows; on the axis, all rows"],
    ["Shift and drag", "move left and right"],
    ["Ctrl and wheel", "zoom"],
    ["Double click", "fit an event"],
  ];
  return [
    element("div", {}, element("h3", {}, "With the pointer"), factList(pointer)),
    element(
      "div",
      {},
      element("h3", {}, "With the keys"),
      factList(keyActions.map(([, shown, words]) => [shown, words])),
    ),
  ];
}

function detailsPanel(): HTMLElement {
  const panel = element("div", {
    id: "details",
    role: "region",
    "aria-label": "Details",
    "aria-live": "polite",
  });
  let shownFor: unknown = panel;
  view.onChange(() => {
    const { picked, measure, finding } = view;
    const marked = evidence[finding ?? -1];
    const subject = picked ?? measure ?? marked;
    if (subject === shownFor || drag.isOn) return;
    shownFor = subject;
    const details = picked
      ? eventDetails(picked)
      : measure
        ? measureDetails(measure)
        : marked
          ? evidenceDetails(finding ?? 0, marked)
          : help();
    replace(panel, ...details);
  });
  return panel;
}

function searchBox(): Child[] {
  const matches = element("span", { id: "matches", class: "quiet", role: "status" });
  const find = () => {
    const number = search(box.value);
    matches.textContent = view.matches ? `${count(number)} found` : "";
    view.changed();
  };
  const box = element("input", {
    id: "search",
    type: "search",
    placeholder: "Search, then Enter",
    "aria-label": "Search the timeline",
    oninput: () => {
      find();
      keep(box.value || null);
    },
    onkeydown: (event) => {
      if (event.key !== "Enter") return;
      goToMatch(event.shiftKey ? -1 : 1);
      view.changed();
    },
  });
  const keep = linked("search", (text) => {
    box.value = text ?? "";
    find();
  });
  return [box, matches];
}

function toolbar(): HTMLElement {
  const act = (label: string, change: () => void) =>
    button(label, () => {
      change();
      view.changed();
    });
  const status = element("span", { id: "view", class: "quiet", role: "status" });
  view.onChange(() => {
    status.textContent = `${time(view.span.end - view.span.start)} in view`;
    Object.assign(status.dataset, view.span);
  });
  const copyLink = () => {
    const link = currentLink();
    status.textContent = "The page's address now restores this view.";
    navigator.clipboard?.writeText(link).then(
      () => status.append(" It has been copied."),
      () => {},
    );
  };
  return controls(
    element("h2", {}, "Timeline"),
    ...stretches.slice(0, 6).map((stretch) => act(capitalised(stretch.name), () => view.show(stretch, 0.03))),
    act("All", () => view.show(view.whole, 0.01)),
    act("Zoom in", () => view.zoom(0.5)),
    act("Zoom out", () => view.zoom(2)),
    ...searchBox(),
    button("Copy link", copyLink),
    act("Help", () => {
      view.pick(null);
      view.finding = null;
    }),
    status,
  );
}

function legend(): HTMLElement {
  const used = new Set([
    "gap",
    ...labels.map(paintOf),
    ...(labels.some(({ paint }) => paint === "transfer") ? ["wait"] : []),
  ]);
  const entries = Object.entries(paintNames).filter(([paint]) => used.has(paint));
  return element(
    "div",
    { class: "controls legend" },
    ...entries.map(([paint, words]) => swatch(paint, words)),
    criticalPath.length > 0 ? swatch("path", "critical path") : null,
  );
}

function scrollingCanvas(): [HTMLElement, HTMLCanvasElement] {
  const { canvas, redraw } = chart(
    "Timeline. The Help button lists its keys.",
    "100cqh",
    draw,
    describePoint,
  );
  const spacer = element("div", {}, canvas);
  const scroller = element("div", { class: "scroller", tabindex: -1 }, spacer);
  let isDue = false;
  scroller.addEventListener("scroll", () => {
    view.scroll = scroller.scrollTop;
    view.changed();
  });
  view.onChange(() => {
    if (isDue) return;
    isDue = true;
    requestAnimationFrame(() => {
      isDue = false;
      for (const box of [spacer, scroller]) box.style.height = `${fixedHeight + view.rowsHeight}px`;
      scroller.scrollTop = view.scroll;
      view.scroll = scroller.scrollTop;
      redraw();
    });
  });
  listenToPointer(canvas);
  listenToKeys(canvas);
  return [scroller, canvas];
}

export interface Timeline {
  reveal: Reveal;
  // Null for a finding that the timeline does not show.
  evidenceOf(finding: number): (() => void) | null;
}

export function addTimeline(): Timeline {
  if (held.length === 0) {
    fill("timeline", element("h2", {}, "Timeline"), note("There is no GPU work in the window."));
    return { reveal: () => {}, evidenceOf: () => null };
  }
  const [scroller, canvas] = scrollingCanvas();
  const [coverage, lack] = [
    element("p", { id: "coverage", class: "quiet" }),
    element("p", { id: "lack", role: "status" }),
  ];
  const holds = coverageText();
  view.onChange(() =>
    replace(
      coverage,
      holds,
      ...offer(
        view.span,
        view.front.map((owner) => owner.rank.rank),
      ),
    ),
  );
  const left = element("div", { class: "tracks" }, scroller, legend(), lack, coverage);
  fill("timeline", element("div", { class: "workbench" }, toolbar(), left, detailsPanel()));
  keepInAddress(() => {
    const first = evidence.findIndex(Boolean);
    if (first >= 0) showEvidence(first);
    else view.show(stretches[0] ?? view.whole, 0.03);
  });
  const bringUp = (...lacking: Child[]) => {
    replace(lack, ...lacking);
    view.changed();
    canvas.focus({ preventScroll: true });
    goToSection("timeline");
  };
  const reveal: Reveal = ({ span, rank }) => {
    const owner = held.find((one) => one.rank.rank === rank);
    if (owner) view.arrange([owner]);
    view.pick(null);
    view.finding = null;
    view.scroll = 0;
    view.show(span, 0.03);
    const isHeld = (rank === undefined ? held[0] : owner)?.spans.some(
      (one) => 2 * overlap(one, span) >= span.end - span.start,
    );
    if (isHeld) return bringUp();
    const what = rank === undefined || owner ? "that time" : `rank ${rank}`;
    bringUp(
      `This page does not hold ${what}. To see it: `,
      commandFor([rank ?? held[0].rank.rank, held[0].rank.rank], span),
    );
  };
  const evidenceOf = (finding: number) =>
    evidence[finding]
      ? () => {
          showEvidence(finding);
          bringUp();
        }
      : null;
  return { reveal, evidenceOf };
}
