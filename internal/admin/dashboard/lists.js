// The lists of rooms and of limits. They are read a page at a time, so a thousand cost no more than fifty.

import { get, hasRole } from "./api.js";
import { pager } from "./controls.js";
import { h } from "./dom.js";
import { count, perSecond, span } from "./format.js";
import { refresh, view } from "./live.js";
import { marks } from "./overrides.js";
import { link, meter, table } from "./parts.js";
import { newRoomButton } from "./room-actions.js";
import { stateBadge } from "./room.js";

const pageSize = 50;

/**
 * @template {Entry} Item
 * @param {"Room" | "Limit"} noun
 * @param {import("./parts.js").Column<Item>[]} columns after the name
 * @param {import("./dom.js").Child} [tool] to show beside the search box
 * @returns {HTMLElement}
 */
function listPage(noun, columns, tool) {
  const kind = noun.toLowerCase();
  let [search, offset] = ["", 0];
  const filter = (/** @type {Event} */ event) => {
    [search, offset] = [/** @type {HTMLInputElement} */ (event.target).value.trim(), 0];
    refresh();
  };
  const searchBox = h("input", { type: "search", placeholder: "Search by name", "aria-label": `Search the ${kind}s`, input: filter });

  /** @type {() => Promise<List<Item>>} */
  const read = () => get(`${kind}s`, { search, offset: String(offset), count: String(pageSize) });
  const list = view(h("div.stack"), read, ({ items, total }) => {
    if (offset >= total) offset = 0;
    return [
      h("section.card.list", { "data-key": `${offset} ${search}` },
        table(items, (item) => item.name, search ? "No name matches." : `There are no ${kind}s.`, [["Name", (item) => link(kind, item.name), "name"], ...columns])),
      pager(offset > 0 && (() => (offset -= pageSize)), offset + pageSize < total && (() => (offset += pageSize)),
        `${count(offset + 1)} to ${count(offset + items.length)} of ${count(total)}`),
    ];
  });
  return h("div.stack", {}, h("div.row.apart", {}, h("h1", {}, `${noun}s`), h("div.row", {}, searchBox, tool)), list);
}

/** @type {() => HTMLElement} */
export const roomsPage = () =>
  listPage("Room", [
    ["State", (/** @type {Room} */ room) => h("div.row", {}, stateBadge(room), ...marks(room))],
    ["Holds", (room) => room.kind, "optional"],
    ["Waiting", (room) => count(room.waiting), "number"],
    ["Of whom away", (room) => count(room.away), "number optional"],
    ["Inside", (room) => count(room.active) + (room.settings.max_active ? ` of ${count(room.settings.max_active)}` : ""), "number"],
    ["Rate", (room) => (room.adapted ? perSecond(room.rate_per_second) : room.settings.rate), "number optional"],
    ["Wait", (room) => span(room.wait_seconds), "number"],
    ["Admitted", (room) => count(room.totals.admitted), "number optional"],
  ], hasRole("admin") && newRoomButton());

/** @type {(rule: Rule) => string} */
const ruleText = (rule) => `${rule.rate ?? rule.quota} ${rule.key ? `per ${rule.key}` : "in all"}`;

/** @type {() => HTMLElement} */
export const limitsPage = () =>
  listPage("Limit", [
    ["Rules", (/** @type {Limit} */ limit) => h("div.row", {}, limit.settings.rules.map(ruleText).join(", "), ...marks(limit)), "optional"],
    ["Quota left", (limit) => h("div", {}, ...(limit.quotas ?? []).map((q) => meter(`${count(q.remaining)} of ${count(q.limit)}`, q.remaining, q.limit)))],
    ["Allowed/min", (limit) => count(limit.recent.allowed), "number"],
    ["Refused/min", (limit) => count(limit.recent.refused), "number"],
  ]);
