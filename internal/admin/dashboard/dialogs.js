// What opens over the page.

import { button, Cancelled, field, form } from "./controls.js";
import { h } from "./dom.js";
import { view } from "./live.js";

/** @typedef {import("./dom.js").Child} Child */

/** @type {(title: string, ...content: Child[]) => HTMLDialogElement} */
function open(title, ...content) {
  const dialog = /** @type {HTMLDialogElement} */ (h("dialog", { "aria-label": title, close: () => dialog.remove() }, h("h2", {}, title), ...content));
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** @type {(title: string, content: Child) => void} */
export function inspect(title, content) {
  const dialog = open(title, button("Back", () => dialog.close(), { style: "quiet back" }), content, h("p.error", { role: "alert" }));
}

/**
 * Opens a form, and closes it once its action has succeeded.
 * @param {string} title
 * @param {string} label of its button
 * @param {(values: Record<string, string>) => import("./controls.js").Outcome} action
 * @param {...Child} fields
 * @returns {HTMLDialogElement}
 */
export function ask(title, label, action, ...fields) {
  /** @type {typeof action} */
  const submit = async (values) => {
    const done = await action(values);
    dialog.close();
    return done;
  };
  const dialog = open(title, form(label, submit, fields, button("Cancel", () => dialog.close())));
  return dialog;
}

/**
 * Asks before an act that cannot be undone, and throws Cancelled unless the operator agrees. They must
 * tick a box, or type a name if the act affects many, which no repeated Enter or tap can do.
 * @param {object} question
 * @param {string} question.title
 * @param {string} question.label of the button
 * @param {() => Promise<string>} question.effect says how many it will affect, and is asked again each second
 * @param {string} [question.name] to be typed
 * @param {Child} [question.option] a field that changes the effect
 * @returns {Promise<void>}
 */
export async function confirm({ title, label, effect, name, option }) {
  const text = view(h("p", { id: "effect" }, await effect()), effect, (now) => [now]);
  const guard = name
    ? field(`Type ${name} to confirm`, { name: "typed", required: true })
    : h("label.check", {}, h("span", {}, "I understand"), h("input", { type: "checkbox", required: true }));
  return new Promise((resolve, reject) => {
    const dialog = ask(title, label, ({ typed }) => {
      if (typed?.toLowerCase() !== name?.toLowerCase()) throw new Error(`Type ${name} to go on.`);
      resolve();
    }, text, guard, option);
    dialog.role = "alertdialog";
    dialog.setAttribute("aria-describedby", text.id);
    dialog.addEventListener("close", () => reject(new Cancelled()));
  });
}
