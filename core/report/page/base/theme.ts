// Light and dark. The page follows the system until its button is pressed.
import { byId } from "./dom";
import { linked } from "./link";

const colours = new Map<string, string>();

// The value of one of the styles' colours, for a canvas.
export function colour(name: string): string {
  const value =
    colours.get(name) ?? getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
  colours.set(name, value);
  return value;
}

export function addThemes(): void {
  const toggle = byId("theme");
  const preference = matchMedia("(prefers-color-scheme: dark)");
  const setTheme = (theme: string | null) => {
    const isDark = theme === null ? preference.matches : theme === "dark";
    document.documentElement.dataset.theme = isDark ? "dark" : "light";
    toggle.textContent = isDark ? "Light" : "Dark";
    colours.clear();
    document.dispatchEvent(new Event("themechange"));
  };
  const keep = linked("theme", setTheme);
  preference.addEventListener("change", () => setTheme(null));
  toggle.addEventListener("click", () => {
    const other = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
    setTheme(other);
    keep(other);
  });
}
