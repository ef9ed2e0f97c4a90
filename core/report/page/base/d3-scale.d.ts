// The part of d3-scale that the pages use. Debian has no types for it.
declare module "d3-scale" {
  export interface Scale {
    (value: number): number;
    invert(place: number): number;
    domain(): number[];
    domain(values: number[]): this;
    range(): number[];
    range(places: number[]): this;
    clamp(clamps: boolean): this;
    nice(count?: number): this;
    ticks(count?: number): number[];
  }
  export function scaleLinear(): Scale;
  export function scaleLog(): Scale;
}
