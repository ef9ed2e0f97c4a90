// What the reader has chosen is kept after the # of the page's address, so that the address restores the view.

const read = () => new URLSearchParams(location.hash.slice(1));
let kept = read();
const restorers = new Map<string, (value: string | null) => void>();
let pendingWrite = 0;

export function currentLink(): string {
  clearTimeout(pendingWrite);
  history.replaceState(null, "", `#${kept}`);
  return location.href;
}

// Calls `restore` with the key's value in the address, or with null: at once, and whenever the address gives
// another. The value may be any text. Returns the function that keeps a new value; null stands for the default.
export function linked(key: string, restore: (value: string | null) => void): (value: string | null) => void {
  restorers.set(key, restore);
  restore(kept.get(key));
  return (value) => {
    if (value === kept.get(key)) return;
    if (value === null) kept.delete(key);
    else kept.set(key, value);
    // Browsers limit how often the address may change.
    clearTimeout(pendingWrite);
    pendingWrite = setTimeout(currentLink, 300);
  };
}

addEventListener("hashchange", () => {
  const before = kept;
  kept = read();
  for (const [key, restore] of restorers) {
    if (kept.get(key) !== before.get(key)) restore(kept.get(key));
  }
});

let keepSection: (id: string) => void = () => {};

export function goToSection(id: string): void {
  document.getElementById(id)?.scrollIntoView();
  keepSection(id);
}

// Once all sections are filled. A link to a section then scrolls there, and leaves the rest of the address alone.
export function followSectionLinks(): void {
  const nav = document.querySelector("nav") ?? document.head;
  const makeRoom = () => document.documentElement.style.setProperty("--nav-height", `${nav.offsetHeight}px`);
  makeRoom();
  addEventListener("resize", makeRoom);
  keepSection = linked("at", (id) => id && document.getElementById(id)?.scrollIntoView());
  document.addEventListener("click", (event) => {
    const target = (event.target as Element).closest("a[href^='#']")?.getAttribute("href");
    if (!target || event.defaultPrevented) return;
    event.preventDefault();
    goToSection(target.slice(1));
  });
}
