// Builds the page from nodes and never from markup, so that users' text stays text.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * Makes an element. The tag may carry classes, as in "p.note". An attribute that is a function handles that event.
 * @param {string} tag
 * @param {Record<string, string | boolean | undefined | ((event: Event) => unknown)>} [attributes]
 * @param {...Child} children
 * @returns {HTMLElement}
 */
export function h(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") Object.assign(element, { [`on${key}`]: value });
    else if (value) element.setAttribute(key, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

/** @type {(children: Child[]) => (Node | string)[]} */
const present = (children) => /** @type {(Node | string)[]} */ (children.filter(Boolean));

/** @type {(selector: string) => HTMLElement} */
export const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @type {(node: Node) => string} */
const identity = (node) => (node instanceof HTMLElement && node.dataset.key ? `${node.nodeName} ${node.dataset.key}` : node.nodeName);

/**
 * Gives an element new content, but keeps the nodes that it can, and with them the focus and a click under way.
 * A node with a data-key is kept only for the same key. A table row in use keeps its position too, and stays,
 * struck out, if it has left the list.
 * @param {Element} parent
 * @param {...Child} children
 */
export function show(parent, ...children) {
  const fresh = [...h("div", {}, ...children).childNodes];
  const old = [...parent.childNodes];
  const pinned = old.filter((node) => node instanceof Element && node.matches("tr[data-key]:is(:hover, :has(:focus-visible))"));
  const rows = pinned.map((row) => {
    const at = fresh.findIndex((node) => identity(node) === identity(row));
    return at < 0 ? struckOut(row) : fresh.splice(at, 1)[0];
  });
  rows.forEach((row, i) => fresh.splice(old.indexOf(pinned[i]), 0, row));

  const nodes = fresh.map((node) => {
    const at = old.findIndex((other) => identity(other) === identity(node));
    return at < 0 ? node : update(old.splice(at, 1)[0], node);
  });
  for (const unused of old) unused.remove();
  nodes.forEach((node, i) => {
    // A node that is moved loses the focus, so the others go round a pinned one.
    while (pinned.includes(node) && parent.childNodes[i] !== node) parent.childNodes[i].remove();
    if (parent.childNodes[i] !== node) parent.insertBefore(node, parent.childNodes[i] ?? null);
  });
}

/** @type {(old: ChildNode, fresh: ChildNode) => ChildNode} */
function update(old, fresh) {
  if (old instanceof HTMLElement && fresh instanceof HTMLElement) {
    for (const name of old.getAttributeNames()) if (name !== "aria-busy" && !fresh.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    old.onclick = fresh.onclick;
    show(old, ...fresh.childNodes);
  } else if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  return old;
}

/** @type {(row: ChildNode) => ChildNode} */
function struckOut(row) {
  const copy = /** @type {HTMLElement} */ (row.cloneNode(true));
  copy.classList.add("gone");
  for (const button of copy.querySelectorAll("button")) Object.assign(button, { ariaDisabled: "true", ariaBusy: null });
  return copy;
}

/**
 * Changes the page, and scrolls by as much as that has moved what is under the pointer.
 * Where the page cannot scroll so far, it is padded until the pointer leaves.
 * @param {() => void} change
 */
export function keepPointerTarget(change) {
  const main = find("main");
  const hovered = [...main.querySelectorAll(":hover")];
  const tops = hovered.map((element) => element.getBoundingClientRect().top);
  change();
  const at = hovered.findLastIndex((element) => element.getClientRects().length);
  if (at < 0) return main.removeAttribute("style");
  const moved = hovered[at].getBoundingClientRect().top - tops[at];
  if (Math.abs(moved) < 1) return;
  const top = scrollY + moved - parseFloat(main.style.marginTop || "0");
  Object.assign(main.style, { marginTop: `${Math.max(0, -top)}px`, minHeight: `${top + innerHeight}px` });
  scrollTo({ top });
}
