// Buttons and forms. Whatever an operator does goes through here, so that one gesture is one act.

import { find, h } from "./dom.js";
import { refresh } from "./live.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {Promise<string | void> | string | void} Outcome A text says that something has changed, and what. */

const repeatMillis = 600;
const repeatPixels = 24;

/** @type {MouseEvent | undefined} */
let lastClick;

// Enter and Space click too, at one fixed point. So this drops the second half of a double click, a double tap
// and a double Enter alike, whatever has come to lie under it.
addEventListener("click", (event) => {
  if (!event.isTrusted) return;
  const soon = lastClick && event.timeStamp - lastClick.timeStamp < repeatMillis;
  const near = lastClick && Math.hypot(event.screenX - lastClick.screenX, event.screenY - lastClick.screenY) < repeatPixels;
  lastClick = event;
  if ((event.detail > 1 || (soon && near)) && /** @type {Element} */ (event.target).closest("button, a")) {
    event.preventDefault();
    event.stopPropagation();
  }
}, { capture: true });
addEventListener("input", () => (lastClick = undefined));
addEventListener("keydown", (event) => {
  if (event.key !== "Enter" && event.key !== " ") lastClick = undefined;
  else if (event.key === "Enter" && event.repeat && !(event.target instanceof HTMLTextAreaElement)) event.preventDefault();
});

let toastTimer = 0;

/** @type {(text: string, tone: "good" | "bad") => void} */
function toast(text, tone) {
  Object.assign(find("#toast"), { textContent: text, className: tone });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (find("#toast").textContent = ""), tone === "bad" ? 30_000 : 4000);
}

/** Thrown to end an act of which the operator has thought better. */
export class Cancelled extends Error {}

/**
 * Does what the operator asked for. The button is busy until the page shows the result.
 * @param {Element} trigger
 * @param {() => Outcome} action
 * @param {(message: string) => void} showError
 */
async function act(trigger, action, showError) {
  if (trigger.ariaBusy || trigger.ariaDisabled) return;
  trigger.ariaBusy = "true";
  try {
    const done = await action();
    if (done) {
      toast(done, "good");
      await refresh();
    }
  } catch (error) {
    if (!(error instanceof Cancelled)) showError(/** @type {Error} */ (error).message);
  }
  trigger.ariaBusy = null;
}

/**
 * @param {string} label
 * @param {() => Outcome} action
 * @param {{style?: string, of?: string, disabled?: boolean}} [options] of names what it acts on, for a screen reader
 * @returns {HTMLElement}
 */
export function button(label, action, { style, of, disabled } = {}) {
  const click = (/** @type {Event} */ event) => {
    const trigger = /** @type {Element} */ (event.currentTarget);
    // A dialog would cover a toast.
    const inDialog = trigger.closest("dialog")?.querySelector(".error");
    inDialog?.replaceChildren();
    return act(trigger, action, (message) => (inDialog?.isConnected ? (inDialog.textContent = message) : toast(message, "bad")));
  };
  const name = of && `${label.replace("…", "")} ${of}`;
  return h("button", { type: "button", class: style, "data-key": label, "aria-label": name, "aria-disabled": disabled && "true", click }, label);
}

/**
 * Makes a form that shows its error in place.
 * @param {string} label of the button that submits it
 * @param {(values: Record<string, string>) => Outcome} action
 * @param {Child[]} fields
 * @param {...Child} buttons to show after that one
 * @returns {HTMLFormElement}
 */
export function form(label, action, fields, ...buttons) {
  const [send, error] = [h("button.primary", {}, label), h("p.error", { role: "alert" })];
  const element = /** @type {HTMLFormElement} */ (h("form", { autocomplete: "off" }, ...fields, h("div.row", {}, send, ...buttons), error));
  const clearError = () => {
    error.textContent = "";
    for (const control of element.elements) control.ariaInvalid = null;
  };
  element.addEventListener("reset", clearError);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    clearError();
    const values = Object.fromEntries([...new FormData(element)].map(([name, value]) => [name, String(value).trim()]));
    act(send, () => action(values), (message) => {
      const text = message.split("\n").map((line) => relabel(line, element)).join("\n");
      if (element.isConnected) error.textContent = text;
      else toast(text, "bad");
    });
  });
  return element;
}

/**
 * admit begins a mistake with the setting's path. If that ends in a field's name, this puts
 * the field's label in its place, and marks the field.
 * @type {(mistake: string, form: HTMLFormElement) => string}
 */
function relabel(mistake, form) {
  const [path = ""] = mistake.match(/^("(\\.|[^"\\])*"|[^\s"])+/) ?? [];
  const input = [...form.querySelectorAll("input")].find(({ name }) => `.${path}`.endsWith(`.${name}`));
  if (!input) return mistake;
  input.ariaInvalid = "true";
  return input.labels?.[0].firstChild?.textContent + mistake.slice(path.length)
    .replace("leave the key out", "leave it empty").replace("paused: true", "Pause").replace(/^ is missing;.*/, " cannot be empty");
}

/** @type {(label: string, attributes: Record<string, string | boolean | undefined>, tag?: string, ...children: Child[]) => HTMLElement} */
export const field = (label, attributes, tag = "input", ...children) =>
  h("label", {}, h("span", {}, label), h(tag, { spellcheck: "false", autocapitalize: "off", ...attributes }, ...children));

/**
 * Returns Previous and Next, unless the list fits on one page.
 * @param {(() => void) | false} back turns one page back, if there is one
 * @param {(() => void) | false} forward
 * @param {string} note
 * @returns {Child}
 */
export function pager(back, forward, note) {
  /** @type {(label: string, turn: (() => void) | false) => HTMLElement} */
  const step = (label, turn) => button(label, async () => void (turn && turn(), await refresh()), { disabled: !turn });
  return (back || forward) && h("div.row", {}, step("Previous", back), step("Next", forward), h("p.note", {}, note));
}
