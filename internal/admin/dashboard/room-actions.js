// What can be done to a whole room, and what to ask first.

import { call, get, getOrNull } from "./api.js";
import { button, field } from "./controls.js";
import { ask, confirm } from "./dialogs.js";
import { h } from "./dom.js";
import { count, counted } from "./format.js";
import { change } from "./settings.js";

/** @type {(name: string, verb: string, label: string, effect: (room: Room) => string) => Promise<void>} */
const confirmFor = (name, verb, label, effect) =>
  confirm({ title: `${verb} ${name}?`, label, name, effect: async () => effect(await get(`rooms/${name}`)) });

/** @type {(room: Room) => number} */
const inLine = (room) => room.waiting + (room.blocked ?? 0) + (room.unproven ?? 0) + (room.scheduled ?? 0);

/** @type {(room: Room) => string} */
const closing = (room) =>
  room.kind === "jobs"
    ? `New jobs are refused. ${counted(inLine(room), "job")} in line will still run.`
    : `Nobody can join, and ${counted(inLine(room), "visitor")} in line will be sent away for good. To keep their places, pause instead.`;

/** @type {(room: Room, stock?: number) => string} */
function restocking(room, stock) {
  const next = stock == null ? "with no limit on stock" : `with a stock of ${count(stock)}`;
  if (room.stock === 0) return stock === 0 ? "" : `It is sold out, and goes on sale again ${next}.`;
  return room.stock === stock ? "" : `The sale goes on ${next}, where ${room.stock == null ? "none is counted" : `${count(room.stock)} are left`} now.`;
}

/** @type {(room: Room) => string} */
const resetting = (room) =>
  room.kind === "jobs"
    ? `${counted(inLine(room), "job")} in line will never run, and will be deleted for good with ${counted(room.kept ?? 0, "failed job")} and all results.`
    : `${counted(inLine(room), "visitor")} in line and ${count(room.active)} inside will be sent away for good. ${restocking(room, room.settings.stock)}`;

/**
 * Asks about a change of settings that closes a room or stops the count of its stock, whichever control makes it.
 * @type {(name: string, patch: Record<string, any>) => Promise<void>}
 */
export async function checkChange(name, patch) {
  if (String(patch.closed) === "true" || Date.parse(patch.closes_at) <= Date.now()) await confirmFor(name, "Close", "Close the room", closing);
  if (patch.stock === null) {
    await confirmFor(name, "Stop counting the stock of", "Stop counting", (room) => `${restocking(room)} It has ${counted(inLine(room), "visitor")} in line. To stop the sale, set Stock to 0.`);
  }
}

/** @type {(name: string, patch: Record<string, any>, done?: string) => Promise<string>} */
export const changeRoom = (name, patch, done) => checkChange(name, patch).then(() => change(`rooms/${name}`, patch, done));

/**
 * Opposite acts have a button each, so that neither a second click nor a colleague turns one into the other.
 * @type {(room: Room) => import("./dom.js").Child[]}
 */
export function roomButtons({ name, state, settings, runtime, retired }) {
  const [paused, closed] = [!!settings.paused, !!settings.closed || state === "closed"];
  async function reset() {
    await confirmFor(name, "Reset", "Reset the room", resetting);
    await call("POST", `rooms/${name}/reset`);
    return "Reset.";
  }
  async function retire() {
    await confirmFor(name, "Retire", "Retire the room", (room) => `${closing(room)} Then the room and its settings are forgotten.`);
    await call("DELETE", `rooms/${name}`);
    location.hash = "#/rooms";
    return `${name} is retired.`;
  }
  return [
    h("div.pair", {},
      button("Pause", () => changeRoom(name, { paused: true }, "Paused."), { disabled: paused }),
      button("Resume", () => changeRoom(name, { paused: false }, "Resumed."), { disabled: !paused, style: paused ? "primary" : "" })),
    h("div.pair", {},
      button("Close…", () => changeRoom(name, { closed: true }, "Closed."), { disabled: closed }),
      button("Reopen", () => changeRoom(name, { closed: false }, "Reopened."), { disabled: !closed })),
    button("Reset…", reset, { style: "danger" }),
    runtime && button("Retire…", retire, { style: "danger", disabled: retired }),
  ];
}

/** @type {(room: Room) => import("./dom.js").Child} */
export const liftButton = ({ name, state, backlogged, settings }) =>
  !settings.paused && (state === "upstream_busy" || state === "storage" || !!backlogged) &&
  button("Lift the hold", () => changeRoom(name, { paused: false }, "Lifted."));

/** @type {(values: Record<string, string>) => Promise<string>} */
async function makeRoom({ name, rate, max_active, "upstream.url": url }) {
  if (!/^[a-z0-9][\w.-]{0,63}$/i.test(name)) throw new Error("name takes up to 64 letters, digits, dots, dashes and underscores, and starts with a letter or a digit");
  // The call would replace a room of that name.
  if (await getOrNull(`rooms/${name}`)) throw new Error("name belongs to another room; choose a new one");
  await call("PUT", `rooms/${name}`, { rate, max_active: max_active || undefined, upstream: url ? { url } : undefined });
  location.hash = `#/rooms/${name}`;
  return `${name} is open.`;
}

/** @type {() => HTMLElement} */
export const newRoomButton = () =>
  button("New room…", () => void ask("New room", "Make the room", makeRoom,
    field("Name", { name: "name", required: true }),
    field("Rate", { name: "rate", required: true, placeholder: "20/s" }),
    field("Most at once", { name: "max_active", placeholder: "no cap" }),
    field("Upstream URL", { name: "upstream.url", placeholder: "none, for visitors" }),
    h("p.note", {}, "The room is kept in Redis, not in the file. Its page has its other settings.")));
