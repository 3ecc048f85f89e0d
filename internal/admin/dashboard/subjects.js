// The pace of each subject of a job room, and the subjects that have one of their own.

import { hasRole } from "./api.js";
import { button, field } from "./controls.js";
import { ask } from "./dialogs.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { card, table } from "./parts.js";
import { change, editedValues } from "./settings.js";

/** @typedef {{rate?: string, burst?: number, max_active?: number}} Pace */

const mostRows = 100;
const labels = { rate: "Rate", burst: "Burst", max_active: "Most at once" };

/** @type {(pace: Record<string, any>, inherited: Record<string, any>) => HTMLElement[]} */
const paceFields = (pace, inherited) =>
  Object.entries(labels).map(([name, label]) => field(label, { name, value: String(pace[name] ?? ""), placeholder: String(inherited[name] ?? "no limit") }));

/** @type {(room: Room) => HTMLElement} */
export function subjectsCard({ name, settings }) {
  const { overrides = {}, ...common } = settings.per_subject ?? {};
  /** @type {(patch: object, done?: string) => Promise<string>} */
  const save = (patch, done) => change(`rooms/${name}`, { per_subject: patch }, done);

  const askCommon = () => void ask("The pace of each subject", "Apply", (values) => save(editedValues(common, values)), ...paceFields(common, { burst: 1 }));
  /** @type {(known?: string) => void} */
  function askOverride(known) {
    /** @type {Pace} */
    const own = known ? overrides[known] : {};
    ask(known ? `The pace of ${known}` : "A subject's own pace", "Apply", ({ subject = known ?? "", ...values }) => {
      if (!Object.values(values).some(Boolean)) throw new Error("Fill in at least one of Rate, Burst and Most at once.");
      return save({ overrides: { [subject]: editedValues(own, values) } });
    }, !known && field("Subject", { name: "subject", required: true }), ...paceFields(own, common));
  }

  /** @type {(subject: string) => HTMLElement} */
  const buttons = (subject) => h("div", {},
    button("Change…", () => askOverride(subject), { style: "quiet", of: subject }),
    button("Remove", () => save({ overrides: { [subject]: null } }, `${subject} has the pace of any other.`), { style: "quiet", of: `the pace of ${subject}` }));
  /** @type {(pace: Pace) => string} */
  const describe = ({ rate, burst, max_active }) =>
    [rate && `${rate}, burst of ${count(burst ?? 1)}`, max_active && `${count(max_active)} at once`].filter(Boolean).join("; ") || "no limit but the room's";
  const subjects = Object.keys(overrides);
  return card("Subjects",
    h("div.row.apart", {},
      h("p", {}, `The pace of each: ${describe(common)}`),
      hasRole("admin") && h("div.row", {}, button("Set the pace…", askCommon), button("Override a subject…", () => askOverride()))),
    hasRole("support") && table(subjects.slice(0, mostRows), String, "None has a pace of its own.", [
      ["Subject", String, "name"],
      ["Pace", (subject) => describe({ ...common, ...overrides[subject] }), "text"],
      ["", (subject) => hasRole("admin") && buttons(subject), "tight"],
    ]),
    subjects.length > mostRows && h("p.note", {}, `And ${count(subjects.length - mostRows)} more, which are in All settings.`));
}
