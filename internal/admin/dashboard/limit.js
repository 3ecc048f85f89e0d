// The page of one limit.

import { call, get } from "./api.js";
import { chartPanel, rate } from "./charts.js";
import { h, show } from "./dom.js";
import { count, perSecond, span } from "./format.js";
import { ask, badge, button, card, field, form, meter, table, tile } from "./parts.js";
import { allSettingsButton, change, liveForm, marks, notices, overridesCard } from "./settings.js";

/** @type {Record<string, import("./charts.js").Line[]>} */
const charts = {
  Allowed: [{ label: "Allowed", value: rate("allowed"), format: perSecond, colour: "good" }],
  Refused: [{ label: "Refused", value: rate("refused"), format: perSecond, colour: "bad" }],
};

/** @type {(path: string, key: string, value: string) => Promise<void>} */
function askOverride(path, key, value) {
  const treatments = [["block", "Block"], ["exempt", "Exempt"], ["rate", "Its own rate"], ["quota", "Its own quota"], ["tier", "A tier"], ["", "As everyone else"]];
  /** @type {(values: Record<string, string>) => Promise<string>} */
  const apply = ({ treatment, amount }) => {
    const cleared = { block: null, exempt: null, rate: null, burst: null, quota: null, tier: null, rules: null };
    const override = treatment ? { ...cleared, [treatment]: treatment === "block" || treatment === "exempt" || amount } : null;
    return change(path, { overrides: { [key]: { [value]: override } } });
  };
  return ask(`Treat ${key} ${value} differently`, "Apply", apply,
    field("Treatment", { name: "treatment" }, "select", ...treatments.map(([name, label]) => new Option(label, name))),
    field("The rate, quota or tier", { name: "amount", placeholder: "100/m" }));
}

/** @type {(path: string) => {element: HTMLElement, keys: HTMLElement, inspect(key: string, value: string): Promise<void>}} */
function callerCard(path) {
  const [usage, keys] = [h("div.stack"), h("select", { name: "key" })];
  /** @type {(key: string, value: string, method?: string) => Promise<void>} */
  async function inspect(key, value, method = "GET") {
    /** @type {List<Usage>} */
    const { items } = await call(method, `${path}/usage?${new URLSearchParams({ key, value })}`);
    usage.replaceChildren(
      h("p", {}, h("code", {}, key ? `${key} ${value}` : "The rules without a key")),
      table(items, "", [
        ["Rule", (u) => u.rule],
        ["Used", (u) => (u.blocked ? badge("blocked", "bad") : u.exempt ? badge("exempt", "good") : `${count(u.used)} of ${count(u.limit)}`), "number"],
        ["Full in", (u) => span(u.reset_seconds), "number"],
      ]),
      h("div.row", {},
        button("Clear usage", () => inspect(key, value, "DELETE").then(() => "Cleared.")),
        key && button("Override…", () => askOverride(path, key, value))));
    usage.scrollIntoView({ block: "nearest" });
  }
  const lookUp = form("Show", ({ key, value }) => inspect(key, value), h("label", {}, h("span", {}, "Key"), keys), field("Value", { name: "value" }));
  return { element: card("One caller", lookUp, usage), keys, inspect };
}

/** @type {(limit: Limit) => HTMLElement[]} */
const tiles = ({ recent, total, quotas }) => [
  tile("Allowed, last minute", count(recent.allowed), `${count(total.allowed)} in all`),
  tile("Refused, last minute", count(recent.refused), `${count(total.refused)} in all`),
  ...(total.shadowed ? [tile("Would be refused", count(recent.shadowed), "by shadow rules, last minute")] : []),
  ...(quotas ?? []).map((q) =>
    tile(`Quota left: ${q.rule}`, count(q.remaining), h("div", {}, meter("Quota left", q.remaining, q.limit), `of ${count(q.limit)}; renews in ${span(q.reset_seconds)}`))),
];

/** @type {(name: string) => Page} */
export function limitPage(name) {
  const path = `limits/${name}`;
  const [title, notes, figures, overrides, heaviest] = [h("div.row"), h("div.stack"), h("div.tiles"), h("div"), h("div")];
  const [history, caller] = [chartPanel(path, charts), callerCard(path)];
  // A field is named "<rule> <rate or quota>".
  const controls = liveForm((edits) =>
    change(path, { rules: Object.fromEntries(Object.entries(edits).map(([id, value]) => [id.split(" ")[0], { [id.split(" ")[1]]: value }])) }));
  controls.element.lastChild?.before(allSettingsButton(path));
  const element = h("div.stack", {}, title, notes, figures,
    h("div.split", {},
      h("aside.stack", {}, card("Rules", controls.element), caller.element, overrides),
      h("div.stack", {}, history.element, heaviest)));

  async function refresh() {
    /** @type {Limit} */
    const limit = await get(path);
    /** @type {{key?: string, rate?: string, quota?: string}[]} */
    const rules = limit.settings.rules;
    const calls = limit.recent.allowed + limit.recent.refused;
    show(title, h("h1", {}, name), badge("limit"), ...marks(limit));
    show(notes, ...notices(limit));
    show(figures, ...tiles(limit));
    show(overrides, overridesCard(path, limit));
    show(caller.keys, ...[...new Set(rules.map((rule) => rule.key ?? ""))].map((key) => new Option(key || "none", key)));
    controls.update(rules.map((rule, i) => [rule.key === limit.rule_names[i] ? `Per ${rule.key}` : limit.rule_names[i], `${limit.rule_names[i]} ${rule.quota ? "quota" : "rate"}`, rule.quota ?? rule.rate]));
    show(heaviest, card("Heaviest callers, last minute", table(limit.heaviest, "None.", [
      ["Key", (k) => k.key, "tight"],
      ["Value", (k) => h("code", {}, k.value), "name"],
      ["Calls", (k) => count(k.calls), "number"],
      ["Share", (k) => `${count(Math.min(100, (100 * k.calls) / Math.max(calls, 1)))}%`, "number optional"],
      ["", (k) => button("Usage", () => caller.inspect(k.key, k.value), { class: "quiet", "aria-label": `Usage of ${k.key} ${k.value}` }), "tight"],
    ])));
    await history.refresh();
  }
  return { element, refresh, close: history.close };
}
