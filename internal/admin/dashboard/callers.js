// A limit's single callers: what one has used, and those who are treated differently.

import { call, get, hasRole, withQuery } from "./api.js";
import { button, field, form } from "./controls.js";
import { ask, confirm } from "./dialogs.js";
import { h, show } from "./dom.js";
import { count, span } from "./format.js";
import { view } from "./live.js";
import { badge, card, table } from "./parts.js";
import { change } from "./settings.js";

/** @typedef {{key: string, value: string}} Caller */
/** @typedef {Caller & {limit: Limit, usage: Usage[], override: Record<string, any>}} Standing */

const mostRows = 100;

/** @type {(caller: Caller) => string} */
export const nameOf = ({ key, value }) => (key ? `${key} ${value}` : "the rules without a key");

/** @type {(path: string, caller: Caller) => Promise<Standing>} */
async function readCaller(path, { key, value }) {
  const [limit, usage] = await Promise.all([get(path), get(`${path}/usage`, { key, value })]);
  const id = usage.value;
  return { key, value: id, limit, usage: usage.items, override: limit.settings.overrides?.[key]?.[id] ?? {} };
}

/** @type {(path: string, caller: Caller, patch: object | null, done?: string) => Promise<string>} */
const override = (path, { key, value }, patch, done) => change(path, { overrides: { [key]: { [value]: patch } } }, done);

/**
 * Lifts a block or an exemption, and keeps any allowance that the caller had before it.
 * @type {(path: string, caller: Caller & {override: object}, flag: "block" | "exempt") => Promise<string>}
 */
const lift = (path, caller, flag) =>
  override(path, caller, Object.keys(caller.override).length > 1 ? { [flag]: null } : null, flag === "block" ? "Unblocked." : "No longer exempt.");

/**
 * Asks for the caller's own rate or quota in each rule that counts their key. Blocking has a button of its own.
 * @type {(path: string, caller: Standing) => void}
 */
function askAllowance(path, caller) {
  const { limit, override: own } = caller;
  /** @type {(Rule & {name: string})[]} */
  const all = limit.settings.rules.map((/** @type {Rule} */ rule, /** @type {number} */ i) => ({ ...rule, name: limit.rule_names[i] }));
  const rules = all.filter((rule) => rule.key === caller.key).map((rule) => ({ ...rule, kind: rule.quota ? "quota" : "rate" }));
  const byRule = rules.length > 1 || !!own.rules;
  /** @type {(rule: (typeof rules)[0]) => string} */
  const fieldName = (rule) => (byRule ? `rules.${rule.name}.${rule.kind}` : rule.kind);

  /** @type {(values: Record<string, string>) => Promise<string>} */
  function apply(values) {
    const allowances = Object.fromEntries(rules.map((rule) => [rule.name, { [rule.kind]: values[fieldName(rule)] || null }]));
    const patch = { block: null, exempt: null, tier: values.tier || null, ...(byRule ? { rules: allowances } : allowances[rules[0].name]) };
    return override(path, caller, Object.values(values).some(Boolean) ? patch : null);
  }
  ask(`Override ${nameOf(caller)}`, "Apply", apply,
    (own.block || own.exempt) && h("p.notice", {}, `It is ${own.block ? "blocked" : "exempt"} now. Applying this ends that.`),
    ...rules.map((rule) => field(`Its own ${rule.kind}${rules.length > 1 ? ` in ${rule.name}` : ""}`,
      { name: fieldName(rule), value: (own.rules?.[rule.name] ?? own)[rule.kind], placeholder: `as everyone: ${rule.quota ?? rule.rate}` })),
    rules.some((rule) => rule.tiers) && field("Tier", { name: "tier", value: own.tier, placeholder: "as its calls say" }));
}

/** @type {(path: string, caller: Caller) => Promise<string>} */
async function clearUsage(path, caller) {
  async function effect() {
    const used = (await readCaller(path, caller)).usage.map((u) => `${count(u.used)} of ${count(u.limit)} in ${u.rule}`);
    return `What has been used is forgotten for good, and can be used again: ${used.join(", ")}.`;
  }
  await confirm({ title: `Clear the usage of ${nameOf(caller)}?`, label: "Clear it", effect });
  await call("DELETE", withQuery(`${path}/usage`, { key: caller.key, value: caller.value }));
  return "Cleared.";
}

/** @type {(path: string, caller: Standing) => import("./dom.js").Child[]} */
function callerButtons(path, caller) {
  const { block, exempt } = caller.override;
  const clear = button("Clear usage…", () => clearUsage(path, caller));
  if (!caller.key) return [clear];
  return [
    h("div.pair", {},
      button("Block", () => override(path, caller, { block: true, exempt: null }, "Blocked."), { disabled: block }),
      button("Unblock", () => lift(path, caller, "block"), { disabled: !block })),
    button("Exempt", () => override(path, caller, { exempt: true, block: null }, "Exempted."), { disabled: exempt }),
    button("Override…", () => askAllowance(path, caller)),
    clear,
  ];
}

/** @type {(path: string, caller: Caller) => HTMLElement} */
const callerView = (path, caller) =>
  view(h("div.stack"), () => readCaller(path, caller), (now) => [
    h("p", {}, h("code", {}, nameOf(now))),
    table(now.usage, (u) => u.rule, "No rule counts this.", [
      ["Rule", (u) => u.rule],
      ["Used", (u) => (u.blocked ? badge("blocked", "bad") : u.exempt ? badge("exempt", "good") : `${count(u.used)} of ${count(u.limit)}`), "number"],
      ["Full in", (u) => span(u.reset_seconds), "number"],
    ]),
    hasRole("admin") && h("div.row", {}, ...callerButtons(path, now)),
  ]);

/** @type {(path: string) => {element: HTMLElement, update(limit: Limit): void, open(caller: Caller): Promise<void>}} */
export function callerCard(path) {
  const [found, keys] = [h("div"), h("select", { name: "key" })];
  /** @type {(caller: Caller) => Promise<void>} */
  async function open(caller) {
    found.replaceChildren(callerView(path, await readCaller(path, caller)));
    element.scrollIntoView({ block: "nearest" });
  }
  const lookUp = form("Show", ({ key, value }) => open({ key, value }), [h("label", {}, h("span", {}, "Key"), keys), field("Value", { name: "value" })]);
  const element = card("One caller", lookUp, found);
  /** @type {(limit: Limit) => void} */
  const update = ({ settings }) =>
    show(keys, ...[...new Set(settings.rules.map((/** @type {Rule} */ rule) => rule.key ?? ""))].map((key) => h("option", { value: key || true, "data-key": key }, key || "none")));
  return { element, update, open };
}

/** @type {(override: Record<string, any>) => string} */
const allowanceText = ({ rate, quota, tier, rules = {} }) =>
  [rate, quota, tier && `tier ${tier}`, ...Object.values(rules).map(allowanceText)].filter(Boolean).join(", ");

/** @type {(path: string, limit: Limit) => HTMLElement} */
export function overriddenCallersCard(path, limit) {
  const callers = Object.entries(limit.settings.overrides ?? {})
    .flatMap(([key, values]) => Object.entries(values).map(([value, override]) => ({ key, value, override })))
    .sort((a, b) => Number(!a.override.block) - Number(!b.override.block));
  /** @type {(caller: (typeof callers)[0]) => HTMLElement} */
  function undo(caller) {
    const options = { style: "quiet", of: nameOf(caller) };
    return h("div", {},
      button("Unblock", () => lift(path, caller, "block"), { ...options, disabled: !caller.override.block }),
      button("Remove", () => override(path, caller, null, "It is treated as everyone else."), { ...options, of: `the override of ${options.of}` }));
  }
  return card("Blocked and overridden callers",
    table(callers.slice(0, mostRows), nameOf, "None.", [
      ["Caller", (c) => h("code", {}, nameOf(c)), "name"],
      ["Treatment", ({ override: o }) => (o.block ? badge("blocked", "bad") : o.exempt ? badge("exempt", "good") : allowanceText(o)), "text"],
      ["", (c) => hasRole("admin") && undo(c), "tight"],
    ]),
    callers.length > mostRows && h("p.note", {}, `And ${count(callers.length - mostRows)} more. One caller finds any of them.`));
}
