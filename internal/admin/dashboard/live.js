// Keeps each part of the page current, and says so when one is not.

import { find, keepPointerTarget, show } from "./dom.js";
import { clock } from "./format.js";

const readEvery = 1000;
const staleAfter = 2500;
const tickEvery = 200;

/**
 * @typedef {object} Part
 * @property {HTMLElement} element
 * @property {() => Promise<any>} read
 * @property {(data: any) => void} draw
 * @property {() => void} [close]
 * @property {Promise<any>} [pending] the read under way
 * @property {number} askedAt when the latest read began
 * @property {number} currentAt when the read that is shown began
 * @property {string} [error] of the latest read
 */

/** @type {Set<Part>} */
const parts = new Set();

/**
 * Reads and draws now, and each second for as long as the element is in the page. Then it calls close.
 * @template Data
 * @param {HTMLElement} element
 * @param {() => Promise<Data>} read
 * @param {(data: Data) => void} draw
 * @param {() => void} [close]
 * @returns {HTMLElement} element
 */
export function live(element, read, draw, close) {
  const part = { element, read, draw, close, askedAt: 0, currentAt: performance.now() };
  parts.add(part);
  update(part);
  return element;
}

/**
 * Is live for an element whose whole content comes from one read.
 * @template Data
 * @param {HTMLElement} element
 * @param {() => Promise<Data>} read
 * @param {(data: Data) => import("./dom.js").Child[]} content
 * @returns {HTMLElement} element
 */
export const view = (element, read, content) => live(element, read, (data) => show(element, ...content(data)));

/** Reads every part again, and drops the answers to earlier reads, which may be from before a change. */
export const refresh = () => Promise.all([...parts].filter((part) => part.element.isConnected).map(update));

/** @type {(part: Part) => Promise<void>} */
async function update(part) {
  const pending = part.read();
  Object.assign(part, { pending, askedAt: performance.now() });
  const [result] = await Promise.allSettled([pending]);
  if (part.pending !== pending || !part.element.isConnected) return;
  Object.assign(part, { pending: undefined, error: result.status === "rejected" ? result.reason.message : undefined });
  if (result.status === "rejected") return;
  keepPointerTarget(() => part.draw(result.value));
  part.currentAt = part.askedAt;
}

function tick() {
  for (const part of parts) {
    if (!part.element.isConnected) {
      parts.delete(part);
      part.close?.();
    } else if (!document.hidden && !part.pending && performance.now() - part.askedAt >= readEvery - tickEvery / 2) update(part);
  }
  markStale();
}

function markStale() {
  const stale = [...parts].filter((part) => part.error || performance.now() - part.currentAt > staleAfter);
  const since = clock((Date.now() - performance.now() + Math.min(...stale.map((part) => part.currentAt))) / 1000);
  const cause = stale.find((part) => part.error)?.error ?? "admit has not answered.";
  find("#stale").hidden = !stale.length;
  show(find("#stale"), stale.length > 0 && `This page is not up to date since ${since}: ${cause}`);
}

setInterval(tick, tickEvery);
