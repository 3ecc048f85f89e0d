// Turns values into text. A value that is not known shows as a dash.

/** @typedef {(value: number | null | undefined) => string} Format */

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const rough = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const moment = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });

/** @type {Format} */
export const count = (value) => (value == null ? "–" : whole.format(value));

/** @type {Format} */
export const short = (value) => (value == null ? "–" : rough.format(value));

/** @type {Format} */
export function perSecond(value) {
  if (value == null) return "–";
  if (value === 0 || value >= 0.1) return `${short(value)}/s`;
  return value >= 0.01 ? `${short(value * 60)}/m` : `${short(value * 3600)}/h`;
}

/** @type {Format} */
export function span(seconds) {
  if (seconds == null) return "–";
  if (seconds > 0 && seconds < 1) return `${short(seconds * 1000)} ms`;
  if (seconds < 120) return `${short(seconds)} s`;
  if (seconds < 7200) return `${short(seconds / 60)} min`;
  return seconds < 172_800 ? `${short(seconds / 3600)} h` : `${short(seconds / 86_400)} days`;
}

/** @type {(time: string) => string} */
export const when = (time) => moment.format(new Date(time));

/** @type {(seconds: number) => string} */
export const clock = (seconds) => new Date(seconds * 1000).toTimeString().slice(0, 8);

/** @type {(name: string) => string} */
export const words = (name) => name.replaceAll("_", " ");

/** @type {(n: number, noun: string) => string} */
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @type {(bytes: number) => string} */
export const size = (bytes) => (bytes < 2 ** 20 ? `${count(Math.ceil(bytes / 2 ** 10))} KiB` : `${count(bytes / 2 ** 20)} MiB`);

/** @type {(value: unknown) => string} */
export const setting = (value) => (value == null ? "none" : typeof value === "boolean" ? (value ? "yes" : "no") : String(value));
