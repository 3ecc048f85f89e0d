// The page of one room.

import { addressesCard } from "./addresses.js";
import { download, get, hasRole } from "./api.js";
import { chartPanel, level, mean, peak, rate } from "./charts.js";
import { button } from "./controls.js";
import { h, show } from "./dom.js";
import { count, perSecond, short, size, span, when, words } from "./format.js";
import { jobsCard } from "./jobs.js";
import { live } from "./live.js";
import { marks, notices, overridesCard } from "./overrides.js";
import { badge, card, tile } from "./parts.js";
import { changeRoom, checkChange, liftButton, roomButtons } from "./room-actions.js";
import { allSettingsButton, liveForm } from "./settings.js";
import { subjectsCard } from "./subjects.js";
import { findTicketCard } from "./ticket.js";

/** @typedef {import("./dom.js").Child} Child */

/** @type {Record<string, string>} */
const tones = { open: "good", early: "accent", closed: "plain", retired: "plain", no_worker: "bad", upstream_down: "bad" };

/** @type {(room: Room) => HTMLElement} */
export function stateBadge({ state, failing }) {
  const text = state === "early" ? "not open yet" : words(state);
  return failing ? badge(state === "open" ? "jobs failing" : `${text}, jobs failing`, "bad") : badge(text, tones[state] ?? "warn");
}

/** @type {Record<string, import("./charts.js").Line[]>} */
const charts = {
  "Line length": [{ label: "Waiting", value: level("waiting"), format: short, colour: "accent" }],
  "Arrivals": [
    { label: "Joined", value: rate("joined"), format: perSecond, colour: "accent" },
    { label: "Refused", value: rate("refused"), format: perSecond, colour: "bad" },
  ],
  "Admissions": [
    { label: "Admitted", value: rate("admitted"), format: perSecond, colour: "good" },
    { label: "Rate in force", value: level("rate"), format: perSecond, colour: "soft", dashed: true },
  ],
  "Inside or running": [
    { label: "Active", value: level("active"), format: short, colour: "good" },
    { label: "Peak", value: peak("active"), format: short, colour: "soft", dashed: true },
  ],
  "Wait of those admitted": [
    { label: "Actual", value: mean("waited_seconds", "admitted"), format: span, colour: "accent" },
    { label: "Promised", value: mean("promised_seconds", "admitted"), format: span, colour: "soft", dashed: true },
  ],
  "Upstream": [
    { label: "Latency", value: mean("latency_seconds", "calls"), format: span, colour: "warn" },
    { label: "Errors", value: rate("errors"), format: perSecond, colour: "bad", right: true },
  ],
};

/** @type {(room: Room) => string} */
function waitingNote({ kind, away, backlogged, scheduled }) {
  const aside = backlogged ? `${count(backlogged)} behind their subject` : `${count(away)} ${kind === "jobs" ? "between attempts" : "absent"}`;
  return scheduled ? `${aside}; ${count(scheduled)} more scheduled` : aside;
}

/** @type {(room: Room) => string} */
function waitNote(room) {
  if (room.wait_seconds == null) return words(room.state);
  return room.limited_by === "cap" && room.clear_seconds == null ? "a guess so far" : "estimated";
}

/** @type {(room: Room) => HTMLElement} */
function answersTile({ answers = {}, denied }) {
  const classes = Object.entries(answers).filter(([, n]) => n);
  const notes = [...classes.map(([status, n]) => `${status}: ${count(n)}`), denied && `denied (401, 403): ${count(denied)}`];
  return tile("Answers", count(classes.reduce((sum, [, n]) => sum + n, 0)), notes.filter(Boolean).join("; ") || "none yet");
}

/** @type {(room: Room) => Child[]} */
function tiles(room) {
  const { settings, totals } = room;
  const jobs = room.kind === "jobs";
  return [
    tile("Waiting", count(room.waiting), waitingNote(room)),
    tile(jobs ? "Running" : "Inside", count(room.active), settings.max_active ? `of ${count(settings.max_active)}` : "no cap"),
    tile("Wait at the back", span(room.wait_seconds), room.state === "early" ? `opens ${when(settings.opens_at)}` : waitNote(room)),
    tile("Rate", room.adapted ? perSecond(room.rate_per_second) : settings.rate, room.adapted ? `set to ${settings.rate}` : `burst of ${count(settings.burst)}`),
    tile("Admitted", count(totals.admitted), `${count(totals.joined)} joined, ${count(totals.refused)} refused`),
    jobs && tile("Done", count(totals.done), `breaker ${words(room.breaker ?? "closed")}`),
    jobs && tile("Failed", count(totals.failed), `${count(room.kept ?? 0)} kept, in ${size(room.kept_bytes ?? 0)}`),
    jobs && answersTile(room),
    !!(room.blocked || room.unproven) && tile("Set aside", count((room.blocked ?? 0) + (room.unproven ?? 0)), `${count(room.blocked ?? 0)} blocked, ${count(room.unproven ?? 0)} yet to answer`),
    room.stock != null && tile("Stock", count(room.stock), "left"),
  ];
}

/** @type {(room: Room) => import("./settings.js").Setting[]} */
const mainSettings = ({ kind, stock, settings }) => [
  { label: "Rate", name: "rate", value: settings.rate },
  { label: "Most at once", name: "max_active", value: settings.max_active, placeholder: "no cap" },
  kind === "jobs"
    ? { label: "Keep failed jobs for", name: "keep_failed", value: settings.keep_failed, placeholder: "7d" }
    : { label: "Stock", name: "stock", value: stock, placeholder: "uncounted" },
  { label: "Message to those who wait", name: "message", value: settings.message, placeholder: "none" },
];

/** @type {(name: string) => HTMLElement} */
export function roomPage(name) {
  const path = `rooms/${name}`;
  const [top, lookUp, overrides, list, subjects] = [h("div.stack"), h("div"), h("div"), h("div"), h("div")];
  /** @type {import("./settings.js").Save} */
  const save = (patch) => changeRoom(name, patch);
  const controls = liveForm(save);
  const history = chartPanel(path, charts, button("Export CSV", () => download(`${path}/history.csv`, `${name}.csv`)));
  const element = h("div.stack", {}, top,
    h("div.split", {},
      h("aside.stack", {}, card("Controls", allSettingsButton(path, save), controls.element), lookUp, overrides),
      h("div.stack", {}, history, list, subjects)));

  return live(element, () => get(path), (/** @type {Room} */ room) => {
    const [admin, jobs] = [hasRole("admin"), room.kind === "jobs"];
    show(top,
      h("div.row.apart", {},
        h("div.row", {}, h("h1", {}, name), badge(room.kind), room.runtime && badge("not in the file"), stateBadge(room), ...marks(room)),
        h("div.row.switches", {}, ...(admin ? roomButtons(room) : []))),
      h("div.card.summary", {}, h("p", {}, room.summary), admin && liftButton(room)),
      h("div.stack", {}, ...notices(room), room.warning && h("p.notice", {}, room.warning)),
      h("div.tiles", {}, ...tiles(room)));
    controls.update(mainSettings(room));
    show(overrides, !room.runtime && overridesCard(path, room, mainSettings(room), (patch) => checkChange(name, patch)));
    show(subjects, jobs && subjectsCard(room));
    // These keep themselves current, once the room's kind is known.
    if (hasRole("support") && !list.firstChild) {
      lookUp.append(findTicketCard(room));
      list.append(jobs ? jobsCard(room) : addressesCard(path));
    }
  });
}
