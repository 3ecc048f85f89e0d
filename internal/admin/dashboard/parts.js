// The pieces that show data.

import { h } from "./dom.js";

/** @typedef {import("./dom.js").Child} Child */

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

/** @type {(kind: string, name: string) => HTMLElement} */
export const link = (kind, name) => h("a", { href: `#/${kind}s/${name}` }, name);

/**
 * A column's classes say how it is laid out: number, tight, name, text, and optional for one that a phone leaves out.
 * @template Row
 * @typedef {[title: string, cell: (row: Row) => Child, classes?: string]} Column
 */

/**
 * @template Row
 * @param {Row[] | null} rows
 * @param {(row: Row) => string} key tells a row from the others, across refreshes
 * @param {string} empty what to say if there are none
 * @param {Column<Row>[]} columns
 * @returns {HTMLElement}
 */
export function table(rows, key, empty, columns) {
  const head = h("tr", {}, ...columns.map(([title, , classes]) => h("th", { class: classes, scope: "col", "aria-label": !title && "Actions" }, title)));
  const body = (rows ?? []).map((row) =>
    h("tr", { "data-key": key(row) }, ...columns.map(([title, cell, classes]) => h("td", { class: classes, "data-title": title }, cell(row)))));
  const none = !body.length && h("tr", {}, h("td.empty", { colspan: String(columns.length) }, empty));
  return h("div.scroll", {}, h("table", {}, h("thead", {}, head), h("tbody", {}, ...body, none)));
}
