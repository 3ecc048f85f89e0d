// Builds the page from nodes and never from markup, so that users' text stays text.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * Makes an element. The tag may carry classes, as in "p.note". An attribute that is a function becomes a listener.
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
    if (typeof value === "function") element.addEventListener(key, value);
    else if (value) element.setAttribute(key, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

/** @type {(children: Child[]) => (Node | string)[]} */
const present = (children) => /** @type {(Node | string)[]} */ (children.filter(Boolean));

/** @type {(selector: string) => HTMLElement} */
export const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/**
 * Gives an element new content, but keeps each node that is unchanged: a refresh must not take the focus or swallow a click.
 * A kept button keeps its listener, so what a button acts on has to show in its text or attributes.
 * @param {Node} parent
 * @param {...Child} children
 */
export function show(parent, ...children) {
  const fresh = [...h("div", {}, ...children).childNodes];
  while (parent.childNodes.length > fresh.length) parent.lastChild?.remove();
  fresh.forEach((node, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.appendChild(node);
    else if (old.isEqualNode(node)) return;
    else if (node.nodeName !== "BUTTON" && old.cloneNode().isEqualNode(node.cloneNode())) show(old, ...node.childNodes);
    else old.replaceWith(node);
  });
}
