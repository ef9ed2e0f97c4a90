// Which profile is faster and how surely, what differs between the runs, and the findings that came and went.
import { byId, element, fill, note } from "../base/dom";
import { foldedStack } from "../base/stack";
import { table } from "../base/table";
import { capitalised, count, time } from "../base/units";
import {
  after,
  before,
  type Change,
  changeOf,
  data,
  figures,
  letters,
  type Run,
  relativeText,
  sides,
} from "./comparison";

// A change has a colour only if it is beyond the noise.
function measureCard(change: Change, noun: string): HTMLElement {
  const { within_noise: isNoise } = change;
  const noise =
    isNoise === undefined
      ? "not tested against noise"
      : isNoise === null
        ? "these steps cannot tell it from noise"
        : `${isNoise ? "within" : "beyond"} the noise`;
  return element(
    "div",
    { class: `measure ${isNoise !== false ? "" : changeOf(change) > 0 ? "slower" : "faster"}` },
    element("div", { class: "quiet" }, `${change.name}${noun}`),
    element("div", { class: "cost" }, `${time(before(change))} \u2192 ${time(after(change))}`),
    element("div", {}, element("strong", {}, relativeText(change)), `, ${noise}`),
  );
}

function runChanges(): HTMLElement[] {
  const lines = figures.run.changes.flatMap(({ kind, name, a, b }) => {
    if (kind === "command")
      return [a, b].flatMap((words, side) =>
        words === null ? [] : `command, only in ${letters[side]}: ${words}`,
      );
    const none = kind === "version" ? "not found" : "none";
    return `${kind === "label" ? "label " : ""}${name}: ${a ?? none} in A, ${b ?? none} in B`;
  });
  if (lines.length === 0) return [note("No difference was recorded in the commands, labels or versions.")];
  return [
    element("h2", {}, "What differs between the runs"),
    element("ul", {}, ...lines.map((line) => element("li", {}, line))),
  ];
}

export function addAnswer(): void {
  byId("headline").textContent = sides.map((side, place) => `${letters[place]}: ${side.about}`).join("\n");
  const cards =
    figures.steps?.map((change) => measureCard(change, " step")) ??
    (figures.iterations.length > 0 ? figures.iterations : [figures.whole]).map((change) =>
      measureCard(change, ""),
    );
  fill(
    "answer",
    ...data.answer.filter(Boolean).map((line) => element("p", { class: "verdict" }, line)),
    ...data.limit.map((line) => element("p", {}, `${capitalised(line)}.`)),
    element("div", { class: "measures" }, ...cards),
    ...data.cautions.map((line) => note(line)),
    ...sides.flatMap((side, place) =>
      side.problems.map((text) => note(`${letters[place]} is incomplete: ${text}`)),
    ),
    ...runChanges(),
  );
}

export function addFindings(): void {
  const cards = (side: number, title: string, look: string) =>
    sides[side].own_findings.map(({ kind, text, where }) =>
      element(
        "div",
        { class: `finding ${look}` },
        element("div", {}, element("strong", {}, title), element("div", { class: "quiet" }, kind)),
        element("div", {}, element("p", {}, text), where && foldedStack("The stack", where)),
      ),
    );
  const changed = [...cards(1, "New in B", "urgent"), ...cards(0, "Gone in B", "")];
  const kept = sides[1].finding_count - sides[1].own_findings.length;
  const same = `${count(kept)} of B's findings ${kept > 1 ? "are" : "is"} in A too; B's own report has ${kept > 1 ? "them" : "it"}.`;
  fill(
    "findings",
    ...changed,
    kept > 0 ? note(same) : changed.length > 0 ? null : note("Neither profile has a finding."),
  );
}

function entriesOf({ command, labels, versions }: Run): Map<string, string | null> {
  const named = Object.entries(labels).map(([key, value]): [string, string] => [`label ${key}`, value]);
  return new Map([["command", command], ...named, ...Object.entries(versions)]);
}

export function addRuns(): void {
  const runs = [figures.run.a, figures.run.b].map(entriesOf);
  const names = [...new Set(runs.flatMap((run) => [...run.keys()]))].filter((name) =>
    runs.some((run) => run.get(name)),
  );
  const columns = runs.map((run, side) => ({
    title: letters[side],
    value: (name: string) => run.get(name) ?? "",
  }));
  fill(
    "runs",
    names.length === 0
      ? note("Nothing is known about what ran.")
      : table("entries", names, [{ title: "What", value: (name) => name }, ...columns], {
          first: 50,
          linkKey: "runs",
        }),
  );
}
