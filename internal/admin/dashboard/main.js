// Shows the page that the address names, to whoever is signed in.

import { get, hasRole, session } from "./api.js";
import { button, field, form } from "./controls.js";
import { find, h, show } from "./dom.js";
import { when } from "./format.js";
import { limitPage } from "./limit.js";
import { limitsPage, roomsPage } from "./lists.js";
import { live, view } from "./live.js";
import { auditPage, callbacksPage } from "./logs.js";
import { badge, link } from "./parts.js";
import { roomPage } from "./room.js";

const mostAlerts = 5;

/** @type {Record<string, (name: string) => HTMLElement>} */
const pages = {
  rooms: (name) => (name ? roomPage(name) : roomsPage()),
  limits: (name) => (name ? limitPage(name) : limitsPage()),
  callbacks: callbacksPage,
  audit: auditPage,
};

/** @type {() => HTMLElement} */
const signInPage = () =>
  h("section.card.sign-in", {},
    h("h1", {}, "Sign in"),
    form("Sign in", ({ token }) => session.begin(token), [field("Token", { name: "token", type: "password", required: true, pattern: "[ -~]+" })]),
    h("p.note", {}, "Use your own operator's token, or the admin token: ADMIT_ADMIN_TOKEN, or the one that admit made in its data folder. It is kept until this tab closes."));

/** @type {(alert: Alert) => HTMLElement} */
const alertNotice = ({ severity, kind, subject, text, since }) =>
  h("p.notice.row", {}, badge(severity, severity === "critical" ? "bad" : "warn"), kind && subject && link(kind, subject), h("span", {}, text), h("small", {}, `Since ${when(since)}`));

/** @type {() => HTMLElement} */
const alertsView = () =>
  view(h("div"), () => get("alerts"), (/** @type {List<Alert>} */ { items }) => [
    ...items.slice(0, mostAlerts).map(alertNotice),
    items.length > mostAlerts && h("p.note", {}, `And ${items.length - mostAlerts} more, which “admit alerts” lists.`),
  ]);

/** Shows who is signed in, and opens the page once their role is known, and again if it changes. */
function operatorView() {
  const who = h("span");
  return live(h("div", {}, who, button("Sign out", session.end, { style: "quiet" })), () => get("me"), (/** @type {Operator} */ { name, role }) => {
    show(who, h("b", {}, name), " ", badge(role));
    if (role === session.role) return;
    session.role = role;
    openPage();
  });
}

function openPage() {
  // Names hold only these characters; an address must not be able to steer a call elsewhere.
  const [, section = "rooms", name = ""] = location.hash.match(/^#\/(rooms|limits|callbacks|audit)(?:\/([a-z0-9][\w.-]*))?$/i) ?? [];
  document.title = `${name || section} · admit`;
  for (const item of document.querySelectorAll("nav a")) item.ariaCurrent = item.getAttribute("href") === `#/${section}` ? "page" : null;
  find("nav [href='#/callbacks']").hidden = !hasRole("support");
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  if (session.role) find("main").replaceChildren(pages[section.toLowerCase()](name));
}

function openSession() {
  const signedIn = session.token() !== null;
  session.role = "";
  openPage();
  find("nav").hidden = !signedIn;
  find("#operator").replaceChildren(signedIn ? operatorView() : "");
  find("#alerts").replaceChildren(signedIn ? alertsView() : "");
  find("main").replaceChildren(signedIn ? "" : signInPage());
  document.querySelector("input")?.focus();
}

addEventListener("hashchange", openPage);
addEventListener("session", openSession);
openSession();
