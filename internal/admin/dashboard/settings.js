// What rooms and limits share: overrides of the file, and ways to change a setting.

import { call } from "./api.js";
import { h, show } from "./dom.js";
import { setting, short } from "./format.js";
import { ask, badge, button, card, field, form } from "./parts.js";

/** @type {(path: string, patch: object, done?: string) => Promise<string>} */
export const change = (path, patch, done = "Changed.") => call("PATCH", path, patch).then(() => done);

/** @type {(subject: Subject) => import("./dom.js").Child[]} */
export const marks = (subject) => [subject.overridden && badge("overridden", "accent"), subject.adapted && badge("slowed", "warn")];

/** @type {(subject: Subject) => import("./dom.js").Child[]} */
export const notices = ({ adapted, retired }) => [
  adapted && h("p.notice", {}, `admit has lowered the rate to ${short(adapted.factor * 100)}% of what is set: ${adapted.reason}`),
  retired && h("p.notice", {}, "This is no longer in the file. It is forgotten once nobody waits on it."),
];

/** @type {(path: string, subject: Subject) => HTMLElement} */
export function overridesCard(path, subject) {
  const rows = Object.entries(subject.overridden ?? {}).map(([name, { file, now }]) => {
    const revert = () => call("DELETE", `${path}/overrides?setting=${name}`).then(() => `${name} follows the file again.`);
    return h("div", {},
      h("p", {}, h("code", {}, `${name}: ${setting(now)}`), h("small", {}, `The file has ${setting(file)}`)),
      button("Revert", revert, { class: "quiet", "aria-label": `Revert ${name}` }));
  });
  return card("Overrides", rows.length ? h("div.overrides", {}, ...rows) : h("p.empty", {}, "None. Every setting follows the file."));
}

/**
 * A form whose fields follow the server until they are edited. It sends only the edited
 * ones, so that it never undoes what a colleague, or the shop, has changed meanwhile.
 * @param {(edits: Record<string, string | null>) => Promise<string>} save an emptied field is null
 * @returns {{element: HTMLElement, update(fields: [label: string, name: string, value: unknown, placeholder?: string][]): void}}
 */
export function liveForm(save) {
  /** @type {Set<string>} */
  const edited = new Set();
  const fields = h("div.fields", { input: (event) => edited.add(/** @type {HTMLInputElement} */ (event.target).name) });
  const element = form("Apply", async (values) => {
    if (!edited.size) return "Nothing has been edited.";
    const done = await save(Object.fromEntries([...edited].map((name) => [name, values[name] || null])));
    edited.clear();
    return done;
  }, fields);
  return {
    element,
    update(wanted) {
      show(fields, ...wanted.map(([label, name, , placeholder = ""]) => field(label, { name, placeholder })));
      fields.querySelectorAll("input").forEach((input, i) => {
        const value = String(wanted[i][2] ?? "");
        if (!edited.has(input.name) && input.value !== value) input.value = value;
      });
    },
  };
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

/** @type {(path: string) => HTMLElement} */
export const allSettingsButton = (path) =>
  button("All settings…", async () => {
    const { name, settings } = await call("GET", path);
    ask(`Settings of ${name}`, "Apply", ({ text }) => change(path, difference(settings, JSON.parse(text))),
      field("As JSON. What you change becomes an override; what you delete gets its default.", { name: "text", rows: "18" }, "textarea", JSON.stringify(settings, null, 2)));
  });
