// The page of one limit.

import { get, hasRole } from "./api.js";
import { callerCard, nameOf, overriddenCallersCard } from "./callers.js";
import { chartPanel, rate } from "./charts.js";
import { button } from "./controls.js";
import { h, show } from "./dom.js";
import { count, perSecond, span } from "./format.js";
import { live } from "./live.js";
import { marks, notices, overridesCard } from "./overrides.js";
import { badge, card, meter, table, tile } from "./parts.js";
import { allSettingsButton, change, liveForm } from "./settings.js";

/** @type {Record<string, import("./charts.js").Line[]>} */
const charts = {
  Allowed: [{ label: "Allowed", value: rate("allowed"), format: perSecond, colour: "good" }],
  Refused: [{ label: "Refused", value: rate("refused"), format: perSecond, colour: "bad" }],
};

/** @type {(limit: Limit) => HTMLElement[]} */
const tiles = ({ recent, total, quotas }) => [
  tile("Allowed, last minute", count(recent.allowed), `${count(total.allowed)} in all`),
  tile("Refused, last minute", count(recent.refused), `${count(total.refused)} in all`),
  ...(total.shadowed ? [tile("Would be refused", count(recent.shadowed), "by shadow rules, last minute")] : []),
  ...(quotas ?? []).map((q) =>
    tile(`Quota left: ${q.rule}`, count(q.remaining), h("div", {}, meter("Quota left", q.remaining, q.limit), `of ${count(q.limit)}; renews in ${span(q.reset_seconds)}`))),
];

/** @type {(limit: Limit) => (import("./settings.js").Setting & {rule: string, kind: string})[]} */
const ruleSettings = ({ settings, rule_names }) =>
  rule_names.map((rule, i) => {
    const { key, rate, quota } = settings.rules[i];
    const kind = quota ? "quota" : "rate";
    return { label: key === rule ? `Per ${key}` : rule, name: `rules[${i}].${kind}`, value: quota ?? rate, rule, kind };
  });

/** @type {(limit: Limit, open: ReturnType<typeof callerCard>["open"]) => HTMLElement} */
function heaviestCard({ heaviest, recent }, open) {
  const calls = Math.max(recent.allowed + recent.refused, 1);
  return card("Heaviest callers, last minute", table(heaviest, nameOf, "None.", [
    ["Key", (k) => k.key, "tight"],
    ["Value", (k) => h("code", {}, k.value), "name"],
    ["Calls", (k) => count(k.calls), "number"],
    ["Share", (k) => `${count(Math.min(100, (100 * k.calls) / calls))}%`, "number optional"],
    ["", (k) => button("Usage", () => open(k), { style: "quiet", of: `of ${nameOf(k)}` }), "tight"],
  ]));
}

/** @type {(name: string) => HTMLElement} */
export function limitPage(name) {
  const path = `limits/${name}`;
  const [top, overrides, lists, caller] = [h("div.stack"), h("div"), h("div.stack"), callerCard(path)];
  /** @type {ReturnType<typeof ruleSettings>} */
  let rules = [];
  const controls = liveForm((edits) =>
    change(path, { rules: Object.fromEntries(rules.filter((r) => r.name in edits).map((r) => [r.rule, { [r.kind]: edits[r.name] }])) }));
  const element = h("div.stack", {}, top,
    h("div.split", {},
      h("aside.stack", {}, card("Rules", allSettingsButton(path, (patch) => change(path, patch)), controls.element), hasRole("support") && caller.element, overrides),
      h("div.stack", {}, chartPanel(path, charts), lists)));

  return live(element, () => get(path), (/** @type {Limit} */ limit) => {
    rules = ruleSettings(limit);
    show(top,
      h("div.row", {}, h("h1", {}, name), badge("limit"), ...marks(limit)),
      h("div.stack", {}, ...notices(limit)),
      h("div.tiles", {}, ...tiles(limit)));
    controls.update(rules);
    caller.update(limit);
    show(overrides, overridesCard(path, limit, rules));
    if (hasRole("support")) show(lists, heaviestCard(limit, caller.open), overriddenCallersCard(path, limit));
  });
}
