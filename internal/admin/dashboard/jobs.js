// The list of a room's jobs, and what can be done to all that match its filter.

import { call, get, hasRole, withQuery } from "./api.js";
import { button, field, pager } from "./controls.js";
import { confirm, inspect } from "./dialogs.js";
import { h } from "./dom.js";
import { count, counted, when } from "./format.js";
import { refresh, view } from "./live.js";
import { badge, card, table } from "./parts.js";
import { ticketButtons, ticketView } from "./ticket.js";

/** @typedef {{state: string, subject: string}} Filter */

const pageSize = 20;
const bulkTimeout = 160_000;
const states = ["failed", "expired", "waiting", "running", "done", "cancelled"];

/** @type {(filter: Filter, n: number) => string} */
const jobs = ({ state, subject }, n) => counted(n, `${state} job`) + (subject && ` of ${subject}`);

/** @type {(room: Room, filter: Filter) => Promise<string>} */
async function runAllAgain(room, filter) {
  /** @type {(query: Record<string, string>) => Promise<Bulk>} */
  const retry = (query) => call("POST", withQuery(`rooms/${room.name}/tickets/retry`, { ...filter, ...query }), undefined, bulkTimeout);
  const unknown = h("input", { type: "checkbox", change: refresh });
  const choice = () => ({ confirm: unknown.matches(":checked") ? "true" : "" });
  async function effect() {
    const bulk = await retry({ ...choice(), dry_run: "true" });
    const leftOut = bulk.unconfirmed ? ` ${count(bulk.unconfirmed)} whose outcome is unknown will be left out.` : "";
    return `${jobs(filter, bulk.count)} will be sent again, at the room's rate.${leftOut}`;
  }
  const option = h("label.check", {}, h("span", {}, "Include those whose outcome is unknown, which the upstream may carry out twice"), unknown);
  await confirm({ title: "Run all again?", label: "Run them again", name: room.name, effect, option });
  return `${counted((await retry(choice())).count, "job")} back in line.`;
}

/** @type {(room: Room, filter: Filter) => Promise<string>} */
async function removeAll(room, filter) {
  /** @type {(query?: Record<string, string>) => Promise<Bulk>} */
  const remove = (query) => call("DELETE", withQuery(`rooms/${room.name}/tickets`, { ...filter, ...query }), undefined, bulkTimeout);
  const effect = async () => `${jobs(filter, (await remove({ dry_run: "true" })).count)} will be deleted for good, with their requests and answers.`;
  await confirm({ title: "Remove all?", label: "Remove them", name: room.name, effect });
  return `${counted((await remove()).count, "job")} removed.`;
}

/** @type {(room: Room, filter: Filter, tickets: Ticket[], empty: string) => HTMLElement} */
const jobsTable = (room, filter, tickets, empty) =>
  table(tickets, (t) => t.code, empty, [
    ["Ticket", (t) => button(t.code, () => inspect(`Job ${t.code}`, ticketView(room, t.code)), { style: "quiet code" }), "tight"],
    [["waiting", "running"].includes(filter.state) ? "Joined" : "Ended", (t) => when(t.ended_at ?? t.joined_at), "tight"],
    ["Subject", (t) => t.subject, "name"],
    ["Request", (t) => h("div", {}, h("code", {}, t.method && `${t.method} ${t.path}`), h("p.note", {}, t.error?.message, " ", t.error?.outcome_unknown && badge("outcome unknown", "warn"))), "text"],
    ["", (t) => h("div", {}, ...ticketButtons(room, t, "quiet")), "tight"],
  ]);

/** @type {(room: Room) => HTMLElement} */
export function jobsCard(room) {
  /** @type {Filter} */
  let filter = { state: states[0], subject: "" };
  let cursors = [""];
  /** @type {(event: Event) => void} */
  function narrow(event) {
    const { name, value } = /** @type {HTMLInputElement} */ (event.target);
    [filter, cursors] = [{ ...filter, [name]: value.trim() }, [""]];
    refresh();
  }
  const filters = h("div.fields", { input: narrow },
    field("State", { name: "state" }, "select", ...states.map((state) => new Option(state))),
    field("Subject", { name: "subject", type: "search", placeholder: "any" }));

  /** @type {() => Promise<{items: Ticket[], next?: string}>} */
  const read = () => get(`rooms/${room.name}/tickets`, { ...filter, after: cursors[cursors.length - 1], count: String(pageSize) });
  return card("Jobs", filters, view(h("div.stack"), read, ({ items, next }) => {
    const [shown, none] = [filter, !items.length && !next && cursors.length === 1];
    return [
      hasRole("admin") && h("div.row", {},
        button("Run all again…", () => runAllAgain(room, shown), { disabled: none || !["failed", "expired"].includes(shown.state) }),
        button("Remove all…", () => removeAll(room, shown), { style: "danger", disabled: none || shown.state === "running" })),
      h("div", { "data-key": JSON.stringify([shown, cursors]) }, jobsTable(room, shown, items, next ? "None so far. Next looks further." : "None.")),
      pager(cursors.length > 1 && (() => cursors.pop()), !!next && (() => cursors.push(next)), `Page ${cursors.length}`),
    ];
  }));
}
