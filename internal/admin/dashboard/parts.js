// The pieces that pages are made of.

import { find, h } from "./dom.js";

/** @typedef {import("./dom.js").Child} Child */

let toastTimer = 0;

/** @type {(text: string, tone?: "good" | "bad") => void} */
export function toast(text, tone = "good") {
  Object.assign(find("#toast"), { textContent: text, className: tone });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (find("#toast").textContent = ""), tone === "bad" ? 10_000 : 3000);
}

/**
 * Does what the operator asked for, with its button held down meanwhile, and has the page read its data again.
 * @param {Element | null} trigger
 * @param {() => Promise<string | void>} action may return a confirmation
 * @param {(message: string) => void} onError
 */
async function act(trigger, action, onError) {
  if (trigger?.hasAttribute("aria-busy")) return;
  trigger?.setAttribute("aria-busy", "true");
  try {
    const done = await action();
    if (done) toast(done);
  } catch (error) {
    onError(/** @type {Error} */ (error).message);
  }
  trigger?.removeAttribute("aria-busy");
  dispatchEvent(new Event("refresh"));
}

/** @type {(label: string, action: () => Promise<string | void>, attributes?: Record<string, string>) => HTMLElement} */
export function button(label, action, attributes = {}) {
  const click = () => act(element, action, (message) => toast(message, "bad"));
  const element = h("button", { type: "button", click, ...attributes }, label);
  return element;
}

/**
 * Makes a form that shows its error in place.
 * @param {string} label of the button
 * @param {(values: Record<string, string>, form: HTMLFormElement) => Promise<string | void>} action
 * @param {...Child} fields
 * @returns {HTMLFormElement}
 */
export function form(label, action, ...fields) {
  const [send, error] = [h("button.primary", {}, label), h("p.error", { role: "alert" })];
  const element = /** @type {HTMLFormElement} */ (h("form", { autocomplete: "off" }, ...fields, send, error));
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    error.textContent = "";
    const values = Object.fromEntries([...new FormData(element)].map(([name, value]) => [name, String(value).trim()]));
    act(send, () => action(values, element), (message) => (error.textContent = message));
  });
  return element;
}

/** @type {(label: string, attributes: Record<string, string | boolean>, tag?: string, ...children: Child[]) => HTMLElement} */
export const field = (label, attributes, tag = "input", ...children) =>
  h("label", {}, h("span", {}, label), h(tag, { spellcheck: "false", autocapitalize: "off", ...attributes }, ...children));

/**
 * Opens a form over the page, and closes it once its action has succeeded.
 * @param {string} title
 * @param {string} label
 * @param {(values: Record<string, string>) => Promise<string | void>} action
 * @param {...Child} fields
 */
export async function ask(title, label, action, ...fields) {
  const dialog = /** @type {HTMLDialogElement} */ (h("dialog", { "aria-label": title, close: () => dialog.remove() }, h("h2", {}, title)));
  const body = form(label, (values) => action(values).then((done) => (dialog.close(), done)), ...fields);
  body.lastChild?.before(h("button", { type: "button", click: () => dialog.close() }, "Cancel"));
  dialog.append(body);
  find("main").append(dialog);
  dialog.showModal();
}

/** @type {(text: string, tone?: string) => HTMLElement} */
export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, {}, text);

/** @type {(title: string, ...children: Child[]) => HTMLElement} */
export const card = (title, ...children) => h("section.card", {}, h("h2", {}, title), ...children);

/** @type {(label: string, value: string, note?: Child) => HTMLElement} */
export const tile = (label, value, note) => h("div.card.tile", {}, h("span", {}, label), h("strong", {}, value), h("small", {}, note));

/** @type {(label: string, value: number, max: number) => HTMLElement} */
export const meter = (label, value, max) =>
  h("meter", { "aria-label": label, value: String(value), max: String(max), low: String(max / 5), optimum: String(max) });

/** @type {(pairs: [string, Child][]) => HTMLElement} */
export const facts = (pairs) => h("dl", {}, ...pairs.flatMap(([name, value]) => (value ? [h("dt", {}, name), h("dd", {}, value)] : [])));

/**
 * @template Row
 * @param {Row[] | null} rows
 * @param {string} empty what to say if there are none
 * @param {[title: string, cell: (row: Row) => Child, classes?: string][]} columns
 * @returns {HTMLElement}
 */
export function table(rows, empty, columns) {
  if (!rows?.length) return h("p.empty", {}, empty);
  const head = h("tr", {}, ...columns.map(([title, , classes]) => h("th", { class: classes, scope: "col" }, title)));
  const body = rows.map((row) => h("tr", {}, ...columns.map(([, cell, classes]) => h("td", { class: classes }, cell(row)))));
  return h("div.scroll", {}, h("table", {}, h("thead", {}, head), h("tbody", {}, ...body)));
}
