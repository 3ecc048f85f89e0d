// The ways to change a setting, which rooms and limits share.

import { call, get, hasRole } from "./api.js";
import { button, field, form } from "./controls.js";
import { ask, inspect } from "./dialogs.js";
import { h, show } from "./dom.js";
import { view } from "./live.js";
import { facts } from "./parts.js";

/** @typedef {(patch: Record<string, any>) => Promise<string>} Save */
/** @typedef {{label: string, name: string, value: unknown, placeholder?: string}} Setting The name is the setting's path. */

/** @type {(path: string, patch: object, done?: string) => Promise<string>} */
export const change = (path, patch, done = "Changed.") => call("PATCH", path, patch).then(() => done);

/**
 * Returns the patch for a form that was filled in from before: the fields that differ, with null for an emptied one.
 * @type {(before: Record<string, unknown>, values: Record<string, string>) => Record<string, string | null>}
 */
export const editedValues = (before, values) =>
  Object.fromEntries(Object.entries(values).flatMap(([name, value]) => (value === String(before[name] ?? "") ? [] : [[name, value || null]])));

/**
 * Makes a form whose fields follow the server, unless they have the focus or an unsaved edit: then their label tells
 * the server's value. It sends only the edited ones, so that it never undoes what a colleague, or the shop, has changed.
 * Whoever may not change settings gets the values alone.
 * @param {Save} save an emptied field is null
 * @returns {{element: HTMLElement, update(settings: Setting[]): void}}
 */
export function liveForm(save) {
  const fields = h("div.fields");
  if (!hasRole("admin")) {
    return { element: fields, update: (settings) => show(fields, facts(settings.map((s) => [s.label, String(s.value ?? s.placeholder)]))) };
  }
  /** @type {Setting[]} */
  let latest = [];
  /** @type {Set<string>} */
  const edited = new Set();

  /** @type {(overwrite?: boolean) => void} */
  function draw(overwrite) {
    show(fields, ...latest.map(({ label, name, value, placeholder }) => {
      const input = /** @type {HTMLInputElement | null} */ (element.elements.namedItem(name));
      const [now, inUse] = [String(value ?? ""), edited.has(name) || (input === document.activeElement && !overwrite)];
      if (input && !inUse && input.value !== now) input.value = now;
      const note = [edited.has(name) && "unsaved", input && input.value !== now && `now ${now || placeholder}`].filter(Boolean).join("; ");
      // The value attribute counts only until the field has been written to.
      const attributes = { name, placeholder, value: input ? input.defaultValue : now, "aria-label": label, "aria-description": note, "aria-invalid": input?.ariaInvalid ?? undefined };
      const row = field(label, attributes);
      row.firstChild?.after(h("small", { "aria-hidden": "true" }, note));
      row.classList.toggle("unsaved", edited.has(name));
      row.dataset.key = name;
      return row;
    }));
    discard.ariaDisabled = edited.size ? null : "true";
  }

  const discard = button("Discard", () => {
    element.reset();
    edited.clear();
    draw(true);
  });
  const element = form("Apply", async (values) => {
    if (!edited.size) return "Nothing has been edited.";
    const sent = [...edited];
    const done = await save(Object.fromEntries(sent.map((name) => [name, values[name] || null])));
    // What was typed while the change was on its way is still unsaved.
    const typed = new FormData(element);
    for (const name of sent) if (String(typed.get(name)).trim() === values[name]) edited.delete(name);
    return done;
  }, [fields], discard);
  element.addEventListener("input", (event) => (edited.add(/** @type {HTMLInputElement} */ (event.target).name), draw()));
  element.addEventListener("keydown", (event) => event.key === "Escape" && discard.click());
  return { element, update: (settings) => ((latest = settings), draw()) };
}

/**
 * Returns the merge patch that turns before into after.
 * @type {(before: any, after: any) => any}
 */
function difference(before, after) {
  if (before?.constructor !== Object || after?.constructor !== Object) return after ?? null;
  const keys = Object.keys({ ...before, ...after }).filter((key) => JSON.stringify(before[key]) !== JSON.stringify(after[key]));
  return Object.fromEntries(keys.map((key) => [key, difference(before[key], after[key])]));
}

/** @type {(text: string) => object} */
function parseSettings(text) {
  let settings;
  try {
    settings = JSON.parse(text);
  } catch (error) {
    const [, line] = String(error).match(/line (\d+)/) ?? [];
    throw new Error(`The settings cannot be read${line ? ` near line ${line}` : ""}. Look for a missing or extra comma, quote or bracket.`, { cause: error });
  }
  if (settings?.constructor !== Object) throw new Error("The settings must stand between { and }.");
  return settings;
}

/** @type {(path: string, save: Save) => HTMLElement} */
export const allSettingsButton = (path, save) =>
  button("All settings…", async () => {
    const { name, settings } = await get(path);
    const title = `Settings of ${name}`;
    if (!hasRole("admin")) return inspect(title, view(h("pre"), () => get(path), (now) => [JSON.stringify(now.settings, null, 2)]));
    ask(title, "Apply", ({ text }) => save(difference(settings, parseSettings(text))),
      field("As JSON. Only what you change is sent; what you delete gets its default.", { name: "text", rows: "18" }, "textarea", JSON.stringify(settings, null, 2)));
  }, { style: "quiet" });
