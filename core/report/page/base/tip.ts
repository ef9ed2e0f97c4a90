// The tooltip, which the pointer and the keyboard share.
import { byId } from "./dom";

// Scrolling under a resting pointer sends events too, which must not take the tip from the keyboard.
const pointer = { place: "", ownsTip: true };
document.addEventListener(
  "pointermove",
  (event) => {
    const place = `${event.screenX} ${event.screenY}`;
    pointer.ownsTip ||= place !== pointer.place;
    pointer.place = place;
  },
  { capture: true },
);

// With no text, it is hidden. The point is in the window.
export function showTip(owner: "pointer" | "keyboard", text: string, x = 0, y = 0): void {
  if (owner === "keyboard") pointer.ownsTip = false;
  else if (!pointer.ownsTip) return;
  const tip = byId("tip");
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  tip.style.left = "0";
  tip.style.left = `${Math.max(0, Math.min(x + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${y + 18 + tip.offsetHeight > innerHeight ? y - tip.offsetHeight - 8 : y + 18}px`;
}
