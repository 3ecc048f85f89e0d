// The pages that list what has happened: failed callbacks, and the audit log.

import { call, get } from "./api.js";
import { h, show } from "./dom.js";
import { count, when } from "./format.js";
import { button, table } from "./parts.js";

/** @type {(list: List<unknown>) => import("./dom.js").Child} */
const rest = ({ items, total }) => total > items.length && h("p.note", {}, `The latest ${count(items.length)} of ${count(total)}.`);

/** @type {() => Page} */
export function callbacksPage() {
  const rows = h("section.card");
  const resend = (/** @type {FailedCallback} */ { id }) =>
    button("Send again", () => call("POST", `callbacks/${encodeURIComponent(id)}/resend`).then(() => "It is on its way."), { "data-id": id });
  async function refresh() {
    /** @type {List<FailedCallback>} */
    const failed = await get("callbacks");
    show(rows, table(failed.items, "None. A callback is listed here once admit has stopped trying it.", [
      ["Failed", (c) => when(c.failed_at), "tight optional"],
      ["Room", (c) => h("a", { href: `#/rooms/${c.room}` }, c.room), "optional"],
      ["Ticket", (c) => h("code", {}, c.ticket), "tight"],
      ["Event", (c) => c.type, "optional"],
      ["Last error", (c) => `${c.host}: ${c.last_error}`, "text"],
      ["Attempts", (c) => count(c.attempts), "number optional"],
      ["", resend, "tight"],
    ]), rest(failed));
  }
  return { element: h("div.stack", {}, h("h1", {}, "Failed callbacks"), rows), refresh };
}

/** @type {() => Page} */
export function auditPage() {
  const rows = h("section.card");
  const log = /** @type {HTMLSelectElement} */ (
    h("select", { "aria-label": "Log", change: () => dispatchEvent(new Event("refresh")) },
      new Option("Changes by people and files", "audit"), new Option("Changes by the adaptive rate", "adaptive")));
  async function refresh() {
    /** @type {List<AuditEvent>} */
    const events = await get("audit", { log: log.value, count: "200" });
    show(rows, table(events.items, "Nothing yet.", [
      ["Time", (e) => when(e.time), "tight"],
      ["Who", (e) => e.actor, "tight optional"],
      ["Did", (e) => h("span", {}, `${e.action} `, e.name && h("a", { href: `#/${e.kind}s/${e.name}` }, e.name)), "tight"],
      ["Detail", (e) => e.detail, "text"],
    ]), rest(events));
  }
  return { element: h("div.stack", {}, h("div.row.apart", {}, h("h1", {}, "Audit log"), log), rows), refresh };
}
