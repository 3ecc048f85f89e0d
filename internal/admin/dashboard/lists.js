// The lists of rooms and of limits. They are read a page at a time, so a thousand cost no more than fifty.

import { get } from "./api.js";
import { h, show } from "./dom.js";
import { count, perSecond, span } from "./format.js";
import { button, meter, table } from "./parts.js";
import { stateBadge } from "./room.js";
import { marks } from "./settings.js";

const pageSize = 50;

/**
 * @template {Subject} Item
 * @param {string} title
 * @param {[string, (item: Item) => import("./dom.js").Child, string?][]} columns after the name
 * @returns {Page}
 */
function listPage(title, columns) {
  const path = title.toLowerCase();
  let [search, offset] = ["", 0];
  const [rows, pager] = [h("section.card"), h("div.row")];
  const filter = (/** @type {Event} */ event) => {
    [search, offset] = [/** @type {HTMLInputElement} */ (event.target).value, 0];
    dispatchEvent(new Event("refresh"));
  };
  const searchBox = h("input", { type: "search", placeholder: "Search by name", "aria-label": `Search the ${path}`, input: filter });

  async function refresh() {
    /** @type {List<Item>} */
    const { items, total } = await get(path, { search, offset: String(offset), count: String(pageSize) });
    if (offset >= total) offset = 0;
    show(rows, table(items, search ? "No name matches." : `The file has no ${path}.`, [
      ["Name", (item) => h("a", { href: `#/${path}/${item.name}` }, item.name), "name"],
      ...columns,
    ]));
    show(pager, ...(total <= pageSize ? [] : [
      button("Previous", async () => void (offset = Math.max(0, offset - pageSize)), offset > 0 ? {} : { disabled: "true" }),
      button("Next", async () => void (offset += pageSize), offset + pageSize < total ? {} : { disabled: "true" }),
      h("p.note", {}, `${count(offset + 1)} to ${count(offset + items.length)} of ${count(total)}`),
    ]));
  }
  return { element: h("div.stack", {}, h("div.row.apart", {}, h("h1", {}, title), searchBox), rows, pager), refresh };
}

/** @type {() => Page} */
export const roomsPage = () =>
  listPage("Rooms", [
    ["State", (/** @type {Room} */ room) => h("div.row", {}, stateBadge(room), ...marks(room))],
    ["Holds", (room) => room.kind, "optional"],
    ["Waiting", (room) => count(room.waiting), "number"],
    ["Of whom away", (room) => count(room.away), "number optional"],
    ["Active", (room) => count(room.active) + (room.settings.max_active ? ` of ${count(room.settings.max_active)}` : ""), "number optional"],
    ["Rate", (room) => (room.adapted ? perSecond(room.rate_per_second) : room.settings.rate), "number optional"],
    ["Wait", (room) => span(room.wait_seconds), "number"],
    ["Admitted", (room) => count(room.totals.admitted), "number optional"],
  ]);

/** @type {(rule: {key?: string, rate?: string, quota?: string}) => string} */
const ruleText = (rule) => `${rule.rate ?? rule.quota} ${rule.key ? `per ${rule.key}` : "in all"}`;

/** @type {() => Page} */
export const limitsPage = () =>
  listPage("Limits", [
    ["Rules", (/** @type {Limit} */ limit) => h("div.row", {}, limit.settings.rules.map(ruleText).join(", "), ...marks(limit)), "optional"],
    ["Quota left", (limit) => h("div", {}, ...(limit.quotas ?? []).map((q) => meter(`${count(q.remaining)} of ${count(q.limit)}`, q.remaining, q.limit)))],
    ["Allowed/min", (limit) => count(limit.recent.allowed), "number"],
    ["Refused/min", (limit) => count(limit.recent.refused), "number"],
  ]);
