// The addresses that hold the most of a room's places, and those that are blocked.

import { call, get, hasRole, withQuery } from "./api.js";
import { button } from "./controls.js";
import { confirm } from "./dialogs.js";
import { h } from "./dom.js";
import { count, counted, short } from "./format.js";
import { view } from "./live.js";
import { badge, table } from "./parts.js";

const mostBlocked = 100;

/** @type {(path: string) => Promise<Address[]>} */
async function readAddresses(path) {
  /** @type {[Room, List<Address>]} */
  const [room, { items }] = await Promise.all([get(path), get(`${path}/addresses`)]);
  /** @type {string[]} */
  const blocked = room.settings.blocked ?? [];
  const others = blocked.map((range) => range.replace(/^([\d.]+)\/32$/, "$1")).filter((range) => !items.some((a) => a.address === range));
  return [...items.filter((a) => (a.places ?? 0) > 1 || a.blocked), ...others.slice(-mostBlocked).map((address) => ({ address, blocked: true }))];
}

/** @type {(path: string, address: string) => Promise<string>} */
async function block(path, address) {
  async function effect() {
    const places = (await readAddresses(path)).find((a) => a.address === address)?.places ?? 0;
    return `It holds ${counted(places, "place")}. Those in line are set aside until you unblock it, and those inside end for good. An office or a mobile network can share one address.`;
  }
  await confirm({ title: `Block ${address}?`, label: "Block the address", effect });
  await call("POST", `${path}/blocked`, { address });
  return "Blocked.";
}

/** @type {(path: string, address: Address) => HTMLElement} */
function buttons(path, { address, blocked }) {
  const unblock = () => call("DELETE", withQuery(`${path}/blocked`, { address })).then(() => "Unblocked.");
  return h("div", {},
    button("Block…", () => block(path, address), { style: "quiet", of: address, disabled: blocked }),
    button("Unblock", unblock, { style: "quiet", of: address, disabled: !blocked }));
}

/** @type {(path: string) => HTMLElement} */
export const addressesCard = (path) =>
  view(h("section.card"), () => readAddresses(path), (addresses) => [
    h("h2", {}, "Addresses with the most places"),
    table(addresses, (a) => a.address, "None has more than one.", [
      ["Address", (a) => h("span", {}, h("code", {}, a.address), " ", a.blocked && badge("blocked", "bad")), "name"],
      ["Places", (a) => a.places != null && count(a.places), "number"],
      ["Share", (a) => a.share != null && `${short(100 * a.share)}%`, "number optional"],
      ["", (a) => hasRole("admin") && buttons(path, a), "tight"],
    ]),
  ]);
