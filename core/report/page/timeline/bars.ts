// The events of one lane, as columns in the order of their starts.
import { bisectLeft, bisectRight } from "d3-array";
import type { Span } from "../report/profile";

// Comma-separated numbers, as NumberList in core/report/timeline/timeline_json.cpp writes them.
export function numbersOf(text: string): number[] {
  return JSON.parse(`[${text}]`);
}

export function spansOf(text: string): Span[] {
  const numbers = numbersOf(text);
  const spans: Span[] = [];
  for (let at = 0, end = 0; at < numbers.length; at += 2) {
    const start = end + numbers[at];
    end = start + numbers[at + 1];
    spans.push({ start, end });
  }
  return spans;
}

export function overlap(a: Span, b: Span): number {
  return Math.max(Math.min(a.end, b.end) - Math.max(a.start, b.start), 0);
}

export interface PackedBars {
  spans: string;
  labels: string;
  launches: string;
  extras: string;
}

export type Bar = Span & { label: number; count?: number; busy?: number };

// core/report/timeline/excerpt.hpp says what the columns of a Bar are.
export class Bars {
  readonly start: Float64Array;
  readonly end: Float64Array;
  readonly busy: Float64Array;
  readonly wait: Float64Array;
  readonly label: Uint32Array;
  readonly count: Uint32Array;
  readonly launch: Uint32Array;
  readonly meeting: Uint32Array;
  // The latest end so far, since bars may overlap.
  private readonly reach: Float64Array;

  constructor(readonly length: number) {
    [this.start, this.end, this.busy, this.wait, this.reach] = Array.from(
      { length: 5 },
      () => new Float64Array(length),
    );
    [this.label, this.count, this.launch, this.meeting] = Array.from(
      { length: 4 },
      () => new Uint32Array(length),
    );
  }

  static of(list: Bar[]): Bars {
    const bars = new Bars(list.length);
    list.forEach((bar, place) => {
      bars.set(place, bar.start, bar.end, bar.label);
      bars.count[place] = bar.count ?? 1;
      bars.busy[place] = bar.busy ?? bar.end - bar.start;
    });
    return bars;
  }

  static unpacked(packed: PackedBars): Bars {
    const [spans, labels, launches, extras] = [
      packed.spans,
      packed.labels,
      packed.launches,
      packed.extras,
    ].map(numbersOf);
    const bars = new Bars(labels.length);
    for (let place = 0, end = 0, launch = 0; place < bars.length; place++) {
      const start = end + spans[2 * place];
      end = start + spans[2 * place + 1];
      launch += launches[place];
      bars.set(place, start, end, labels[place]);
      bars.launch[place] = launch;
    }
    for (let at = 0, place = 0; at < extras.length; at += 5) {
      place += extras[at];
      bars.count[place] = extras[at + 1];
      bars.busy[place] -= extras[at + 2];
      bars.wait[place] = extras[at + 3];
      bars.meeting[place] = extras[at + 4];
    }
    return bars;
  }

  private set(place: number, start: number, end: number, label: number): void {
    this.start[place] = start;
    this.end[place] = end;
    this.busy[place] = end - start;
    this.label[place] = label;
    this.count[place] = 1;
    this.reach[place] = place === 0 ? end : Math.max(this.reach[place - 1], end);
  }

  span(place: number): Span {
    return { start: this.start[place], end: this.end[place] };
  }

  // The place of the first bar that reaches that time.
  firstFrom(time: number): number {
    return bisectLeft(this.reach, time);
  }

  // The place of the first bar that starts after that time.
  firstAfter(time: number): number {
    return bisectRight(this.start, time);
  }

  // Calls `visit` with the place of each bar that meets the span.
  within(span: Span, visit: (place: number) => void): void {
    const last = this.firstAfter(span.end);
    for (let place = this.firstFrom(span.start); place < last; place++) {
      if (this.end[place] >= span.start) visit(place);
    }
  }

  // Of several that hold the time, the latest to start. Null if none is within `slack` of it.
  nearest(time: number, slack = Infinity): number | null {
    let [best, least]: [number | null, number] = [null, slack];
    for (let place = Math.max(this.firstFrom(time) - 1, 0); place < this.length; place++) {
      const distance = Math.max(this.start[place] - time, time - this.end[place], 0);
      if (distance <= least) [best, least] = [place, distance];
      if (this.start[place] > time) break;
    }
    return best;
  }
}
