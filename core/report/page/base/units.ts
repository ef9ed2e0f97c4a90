// The wording of quantities, which is that of the text reports.

function threeDigits(amount: number, units: string[]): string {
  let value = amount;
  let unit = 0;
  for (; unit + 1 < units.length && Math.abs(value) >= 999.5; unit++) value /= 1000;
  const decimals = unit === 0 || Math.abs(value) >= 99.95 ? 0 : Math.abs(value) >= 9.995 ? 1 : 2;
  return `${value.toFixed(decimals)} ${units[unit]}`;
}

export function time(ns: number): string {
  return ns === 0 ? "0" : threeDigits(ns, ["ns", "\u00b5s", "ms", "s"]);
}

export function longTime(ns: number): string {
  if (ns < 600e9) return time(ns);
  const [hours, minutes, seconds] = [ns / 3600e9, (ns / 60e9) % 60, (ns / 1e9) % 60].map(Math.floor);
  return hours === 0 ? `${minutes} min ${seconds} s` : `${hours} h ${minutes} min`;
}

export function bytes(amount: number): string {
  return threeDigits(amount, ["B", "kB", "MB", "GB", "TB"]);
}

const withCommas = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

export function count(number: number): string {
  return withCommas.format(number);
}

// "+38.0 ms", or the same with a minus sign.
export function signed(amount: number, word: (size: number) => string): string {
  const size = Math.round(Math.abs(amount));
  return size === 0 ? "0" : `${amount > 0 ? "+" : "\u2212"}${word(size)}`;
}

export function percent(share: number): string {
  return share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`;
}

// "0-3,8". The numbers are sorted.
export function numberList(numbers: number[]): string {
  const runs: [number, number][] = [];
  for (const number of numbers) {
    const last = runs.at(-1);
    if (last && number <= last[1] + 1) last[1] = number;
    else runs.push([number, number]);
  }
  return runs.map(([first, last]) => (first === last ? first : `${first}-${last}`)).join(",");
}

export function capitalised(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
