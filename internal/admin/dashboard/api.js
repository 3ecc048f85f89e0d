// Calls the admin API. The token goes in a header and never in a cookie, so no other site's page can borrow it.

const tokenKey = "admit.token";
const roles = ["viewer", "support", "admin"];
const usualTimeout = 7000;

/** Beginning or ending a session raises the window's "session" event. */
export const session = {
  role: "",
  /** @type {() => string | null} */
  token: () => sessionStorage.getItem(tokenKey),
  /** @type {(token: string) => Promise<void>} */
  async begin(token) {
    await send("GET", "me", undefined, { token });
    sessionStorage.setItem(tokenKey, token);
    dispatchEvent(new Event("session"));
  },
  end() {
    sessionStorage.removeItem(tokenKey);
    dispatchEvent(new Event("session"));
  },
};

/** @type {(least: "support" | "admin") => boolean} */
export const hasRole = (least) => roles.indexOf(session.role) >= roles.indexOf(least);

/**
 * Returns a successful response, or throws an error whose cause is the status, if one came. A refused token ends its session.
 * @param {string} method
 * @param {string} path
 * @param {unknown} [body]
 * @param {{token?: string | null, timeout?: number}} [options]
 * @returns {Promise<Response>}
 */
async function send(method, path, body, { token = session.token(), timeout = usualTimeout } = {}) {
  const changes = method !== "GET" && !new URL(path, location.href).searchParams.has("dry_run");
  const response = await fetch(`v1/${path}`, {
    method,
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
    body: JSON.stringify(body),
    cache: "no-store", // or Chromium makes a read wait for an unanswered one of the same URL
    signal: AbortSignal.timeout(timeout),
  }).catch(() => undefined);
  if (response?.ok) return response;

  const status = response?.status;
  if (status === 401 && token === session.token()) session.end();
  if (status === 401) throw new Error("admit does not know this token.");
  const problem = await response?.json().catch(() => undefined);
  const message = problem?.detail ?? (status ? `admit answered ${status}.` : "admit has not answered.");
  const unsure = changes && (!status || status >= 500);
  throw new Error(unsure ? `${message}\nThe change may have been applied: check before you try again.` : message, { cause: status });
}

/** @type {(method: string, path: string, body?: unknown, timeout?: number) => Promise<any>} */
export const call = async (method, path, body, timeout) => (await send(method, path, body, { timeout })).json();

/**
 * Adds a query to a path, without its empty values.
 * @type {(path: string, query: Record<string, string>) => string}
 */
export function withQuery(path, query) {
  const text = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  return text ? `${path}?${text}` : path;
}

/** @type {(path: string, query?: Record<string, string>) => Promise<any>} */
export const get = (path, query = {}) => call("GET", withQuery(path, query));

/** @type {(path: string) => Promise<any>} */
export const getOrNull = (path) => get(path).catch((error) => (error.cause === 404 ? null : Promise.reject(error)));

/**
 * Saves a reply as a file. A plain link could not carry the token.
 * @param {string} path
 * @param {string} name
 */
export async function download(path, name) {
  const href = URL.createObjectURL(await (await send("GET", path, undefined, { timeout: 60_000 })).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
