// What the pages are built of. Text only ever enters a page as text nodes, never as markup.

export type Child = Node | string | null;
type Listeners = {
  [Name in keyof HTMLElementEventMap as `on${Name}`]?: (event: HTMLElementEventMap[Name]) => void;
};
type Properties = Listeners & Record<string, unknown>;

const present = (children: Child[]) => children.filter((child): child is Node | string => child !== null);

// A property whose name starts with "on" is a listener, and any other is an attribute.
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Properties = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value as EventListener);
    else made.setAttribute(name, String(value));
  }
  made.append(...present(children));
  return made;
}

export function byId(id: string): HTMLElement {
  const found = document.getElementById(id);
  if (found === null) throw new Error(`the page has no #${id}`);
  return found;
}

// What the C++ side has written into the page.
export function pageData<Data>(): Data {
  return JSON.parse(byId("data").textContent ?? "");
}

export function fill(id: string, ...children: Child[]): void {
  byId(id).append(...present(children));
}

export function replace(parent: Element, ...children: Child[]): void {
  parent.replaceChildren(...present(children));
}

// Shows a section and its link. One that the page does not have yet goes before the section `next`.
export function showSection(id: string, heading = "", next = "placement"): void {
  if (document.getElementById(id) === null) {
    byId(next).before(element("section", { id }, element("h2", {}, heading)));
    document.querySelector(`nav [href='#${next}']`)?.before(element("a", { href: `#${id}` }, heading));
  }
  setHidden(id, false);
}

export function setHidden(section: string, hidden: boolean): void {
  document.querySelectorAll<HTMLElement>(`#${section}, nav [href='#${section}']`).forEach((part) => {
    part.hidden = hidden;
  });
}

export function note(...children: Child[]): HTMLElement {
  return element("p", { class: "quiet" }, ...children);
}

export function controls(...children: Child[]): HTMLElement {
  return element("div", { class: "controls" }, ...children);
}

export function button(label: string, onclick: () => void): HTMLButtonElement {
  return element("button", { type: "button", onclick }, label);
}

// An entry of a legend. `paint` is the name of a colour in the styles.
export function swatch(paint: string, words: string): HTMLElement {
  return element(
    "span",
    {},
    element("span", { class: `swatch ${paint}`, style: `background-color: var(--${paint})` }),
    words,
  );
}
