// The pages that list what has happened: failed callbacks, and the audit log.

import { call, get, hasRole } from "./api.js";
import { button } from "./controls.js";
import { h } from "./dom.js";
import { count, when } from "./format.js";
import { refresh, view } from "./live.js";
import { link, table } from "./parts.js";

/** @type {(list: List<unknown>) => import("./dom.js").Child} */
const rest = ({ items, total }) => total > items.length && h("p.note", {}, `The latest ${count(items.length)} of ${count(total)}.`);

/** @type {(callback: FailedCallback) => HTMLElement} */
const resendButton = ({ id, ticket }) =>
  button("Send again", () => call("POST", `callbacks/${encodeURIComponent(id)}/resend`).then(() => "It is on its way."), { of: `for ${ticket}` });

/** @type {() => HTMLElement} */
export function callbacksPage() {
  if (!hasRole("support")) return h("p.empty", {}, "A viewer cannot see callbacks.");
  const rows = view(h("section.card"), () => get("callbacks"), (/** @type {List<FailedCallback>} */ failed) => [
    table(failed.items, (c) => c.id, "None. A callback is listed here once admit has stopped trying it.", [
      ["Failed", (c) => when(c.failed_at), "tight optional"],
      ["Room", (c) => link("room", c.room), "optional"],
      ["Ticket", (c) => h("code", {}, c.ticket), "tight"],
      ["Event", (c) => c.type, "optional"],
      ["Last error", (c) => `${c.host}: ${c.last_error}`, "text"],
      ["Attempts", (c) => count(c.attempts), "number optional"],
      ["", (c) => hasRole("admin") && resendButton(c), "tight"],
    ]),
    rest(failed),
  ]);
  return h("div.stack", {}, h("h1", {}, "Failed callbacks"), rows);
}

/** @type {() => HTMLElement} */
export function auditPage() {
  const log = /** @type {HTMLSelectElement} */ (
    h("select", { "aria-label": "Log", change: refresh }, new Option("Changes by people and files", "audit"), new Option("Changes by the adaptive rate", "adaptive")));
  const rows = view(h("section.card"), () => get("audit", { log: log.value, count: "200" }), (/** @type {List<AuditEvent>} */ events) => [
    table(events.items, (e) => JSON.stringify(e), "Nothing yet.", [
      ["Time", (e) => when(e.time), "tight"],
      ["Who", (e) => e.actor, "tight"],
      ["From", (e) => e.peer, "tight optional"],
      ["Where", (e) => e.kind && e.name && link(e.kind, e.name), "tight"],
      ["What", (e) => e.detail ?? e.action, "text"],
    ]),
    rest(events),
  ]);
  return h("div.stack", {}, h("div.row.apart", {}, h("h1", {}, "Audit log"), log), rows);
}
