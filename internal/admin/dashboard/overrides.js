// Shows how a room or a limit differs from the file, and gives settings back to it.

import { call, get, hasRole, withQuery } from "./api.js";
import { button } from "./controls.js";
import { confirm } from "./dialogs.js";
import { h } from "./dom.js";
import { count, counted, setting, short, words } from "./format.js";
import { badge, card, table } from "./parts.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {{path: string, file: unknown, now: unknown}} Change */

const mostLines = 4;

/** @type {(entry: Entry) => Child[]} */
export const marks = (entry) => [entry.overridden && badge("overridden", "accent"), entry.adapted && badge("slowed", "warn")];

/** @type {(entry: Entry) => Child[]} */
export const notices = ({ adapted, retired }) => [
  adapted && h("p.notice", {}, `admit has lowered the rate to ${short(adapted.factor * 100)}% of what is set: ${adapted.reason}`),
  retired && h("p.notice", {}, "This has been retired. It is forgotten once nobody waits on it."),
];

/**
 * Lists the single values in which two versions of a setting differ. A list of plain values counts as a set.
 * @type {(path: string, file: any, now: any) => Change[]}
 */
function changes(path, file, now) {
  if (typeof (now ?? file) !== "object" || !(now ?? file)) return file === now ? [] : [{ path, file, now }];
  const isRules = typeof (now ?? file)[0] === "object";
  const [before, after] = [file, now].map((value) => (Array.isArray(value) && !isRules ? Object.fromEntries(value.map((item) => [item, true])) : value));
  return Object.keys({ ...before, ...after }).flatMap((key) => changes(isRules ? `${path}[${key}]` : `${path} ${key}`, before?.[key], after?.[key]));
}

/**
 * @param {string} path
 * @param {Entry} entry
 * @param {import("./settings.js").Setting[]} labelled the settings that have a label on the page
 * @param {(patch: Record<string, unknown>) => Promise<void>} [check] asks about the effects of a change
 * @returns {HTMLElement}
 */
export function overridesCard(path, entry, labelled, check) {
  /** @type {(name: string) => string} */
  const label = (name) => labelled.find((s) => s.name === name.replaceAll(" ", "."))?.label ?? words(name).replace(/^./, (first) => first.toUpperCase());
  /** @type {(of: Entry, name: string) => Change[]} */
  const changesIn = (of, name) => changes(name, of.overridden?.[name]?.file, of.overridden?.[name]?.now);

  /** @type {(name: string) => HTMLElement} */
  function describe(name) {
    const all = changesIn(entry, name);
    return h("div", {},
      ...all.slice(0, mostLines).map((c) => h("p", {}, `${label(c.path)}: ${setting(c.now)}`, h("small", {}, c.file == null ? "Not in the file" : `The file has ${setting(c.file)}`))),
      all.length > mostLines && h("p.note", {}, `And ${count(all.length - mostLines)} more`));
  }

  /** @type {(name: string) => Promise<string>} */
  async function revert(name) {
    const undone = async () => changesIn(await get(path), name).length;
    if ((await undone()) > 1) {
      const effect = async () => `This undoes ${counted(await undone(), "change")} at once, and admit keeps no copy of them.`;
      await confirm({ title: `Revert ${label(name)}?`, label: "Revert them all", effect });
    }
    await check?.({ [name]: entry.overridden?.[name].file });
    await call("DELETE", withQuery(`${path}/overrides`, { setting: name }));
    return `${label(name)} follows the file again.`;
  }

  const rows = table(Object.keys(entry.overridden ?? {}), String, "None. Every setting follows the file.", [
    ["Setting", describe, "name"],
    ["", (name) => hasRole("admin") && button("Revert", () => revert(name), { style: "quiet", of: label(name) }), "tight"],
  ]);
  return card("Overrides", h("div.overrides", {}, rows));
}
