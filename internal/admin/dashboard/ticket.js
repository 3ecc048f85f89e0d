// One ticket: how it stands, and what can be done to it.

import { call, get, getOrNull, hasRole, withQuery } from "./api.js";
import { button, field, form } from "./controls.js";
import { confirm } from "./dialogs.js";
import { h } from "./dom.js";
import { count, counted, span, when, words } from "./format.js";
import { view } from "./live.js";
import { badge, card, facts } from "./parts.js";

/** @typedef {import("./dom.js").Child} Child */

/** @type {(room: Room, code: string) => string} */
const pathOf = (room, code) => `rooms/${room.name}/tickets/${encodeURIComponent(code)}`;

/** @type {Record<string, string>} */
const tones = { waiting: "accent", admitted: "good", running: "good", failed: "bad", expired: "warn" };

/** @type {(ticket: Ticket) => HTMLElement} */
const ticketBadge = ({ state, error }) => badge(error?.outcome_unknown ? `${state}, outcome unknown` : state, tones[state]);

/** @type {(room: Room, ticket: Ticket) => Promise<string>} */
async function runAgain(room, { code, error }) {
  if (error?.outcome_unknown) {
    await confirm({ title: `Run ${code} again?`, label: "Run it again", effect: async () => "The upstream may have carried out this 1 job already, and may do so a second time." });
  }
  await call("POST", withQuery(`${pathOf(room, code)}/retry`, { confirm: error?.outcome_unknown ? "true" : "" }));
  return `${code} is back in line.`;
}

/** @type {(room: Room, ticket: Ticket) => Promise<string>} */
async function remove(room, { code }) {
  const loss = room.kind === "jobs" ? "This 1 job is deleted for good, with its request and its answer. It cannot run after that." : "This 1 visitor loses their place or their visit for good.";
  await confirm({ title: `Remove ${code}?`, label: "Remove it", effect: async () => loss });
  await call("DELETE", pathOf(room, code));
  return `${code} is removed.`;
}

/** @type {(room: Room, ticket: Ticket) => Promise<string>} */
async function sendToFront(room, { code }) {
  async function effect() {
    /** @type {Ticket} */
    const { position = 1 } = await get(pathOf(room, code));
    return `This 1 visitor goes ahead of ${counted(position - 1, "other")}, and cannot be put back.`;
  }
  await confirm({ title: `Send ${code} to the front?`, label: "Send to the front", effect });
  await call("POST", `${pathOf(room, code)}/front`);
  return `${code} is at the front.`;
}

/** @type {(room: Room, ticket: Ticket, style?: string) => Child[]} */
export function ticketButtons(room, ticket, style) {
  const [isJob, of] = [room.kind === "jobs", ticket.code];
  return [
    !isJob && button("Send to the front…", () => sendToFront(room, ticket), { style, disabled: ticket.state !== "waiting" }),
    isJob && hasRole("admin") && button("Run again", () => runAgain(room, ticket), { style, of, disabled: !ticket.kept }),
    hasRole("admin") && button("Remove…", () => remove(room, ticket), { style: `${style ?? ""} danger`, of, disabled: ticket.state === "running" }),
  ];
}

/** @type {(title: string, firstLine: string, message?: Message) => Child} */
function httpMessage(title, firstLine, message) {
  if (!message) return false;
  const headers = Object.entries(message.headers ?? {}).map(([name, value]) => `${name}: ${value}`);
  const body = message.body_base64 ? `In base64: ${message.body_base64}` : typeof message.body === "string" ? message.body : JSON.stringify(message.body, null, 2);
  return h("section", {}, h("h3", {}, title), h("pre", { tabindex: "0" }, [firstLine, ...headers, ...(body ? ["", body] : [])].join("\n")));
}

/** @type {(room: Room, ticket: Ticket) => Child[]} */
const details = (room, t) => [
  h("div.row", {}, ...ticketButtons(room, t)),
  facts([
    ["Ticket", h("code", {}, t.code)],
    ["State", h("span", {}, ticketBadge(t), t.reason && ` ${words(t.reason)}`)],
    ["Position", t.position != null && count(t.position)],
    ["Wait", t.wait_seconds != null && span(t.wait_seconds)],
    ["Subject", t.subject],
    ["Lane", t.lane],
    ["Address", t.address && [t.address, t.crowded && "(crowded: after the draw)"].filter(Boolean).join(" ")],
    ["Joined", when(t.joined_at)],
    ["Not before", t.not_before && when(t.not_before)],
    ["Deadline", t.deadline && when(t.deadline)],
    ["Admitted", t.admitted_at && when(t.admitted_at)],
    ["Ended", t.ended_at && when(t.ended_at)],
    ["Attempts", t.attempts != null && count(t.attempts)],
    ["Error", t.error?.message],
    ["Callback", t.callback && [t.callback.state, t.callback.last_error].join(" ")],
  ]),
  httpMessage("Request", `${t.method} ${t.request?.path}`, t.request),
  httpMessage("The upstream's last answer", String(t.answer?.status), t.answer),
];

/** @type {(room: Room, code: string) => HTMLElement} */
export function ticketView(room, code) {
  /** @type {() => Promise<Ticket | null>} */
  const read = () => getOrNull(pathOf(room, code));
  return view(h("div.stack"), read, (ticket) => (ticket ? details(room, ticket) : [h("p.empty", {}, `${code} is no longer kept.`)]));
}

/** @type {(room: Room) => HTMLElement} */
export function findTicketCard(room) {
  const found = h("div");
  const lookUp = form("Find", async ({ code }) => {
    found.replaceChildren();
    /** @type {Ticket} */
    const ticket = await get(pathOf(room, code));
    found.replaceChildren(ticketView(room, ticket.code));
  }, [field("The ticket's code", { name: "code", required: true, placeholder: "3F9A-07C2-B41E" })]);
  return card("Find a ticket", lookUp, found);
}
