// Calls the admin API. The token goes in a header and never in a cookie, so no other site's page can borrow it.

const tokenKey = "admit.token";

export const session = {
  /** @type {() => boolean} */
  active: () => sessionStorage.getItem(tokenKey) !== null,
  /** @type {(token: string) => void} */
  begin: (token) => sessionStorage.setItem(tokenKey, token),
  /** @type {() => void} */
  end: () => sessionStorage.removeItem(tokenKey),
};

/**
 * Returns a successful response, or throws the problem's detail. A refused token ends the session.
 * @param {string} method
 * @param {string} path
 * @param {unknown} [body]
 * @returns {Promise<Response>}
 */
async function send(method, path, body) {
  const response = await fetch(`v1/${path}`, {
    method,
    headers: { Authorization: `Bearer ${sessionStorage.getItem(tokenKey)}`, "Admit-Actor": "dashboard", "Content-Type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(10_000),
  }).catch(() => Promise.reject(new Error("admit does not answer.")));
  if (response.ok) return response;
  if (response.status === 401) session.end();
  const problem = await response.json().catch(() => ({}));
  throw new Error(problem.detail ?? `admit answered ${response.status}.`);
}

/** @type {(method: string, path: string, body?: unknown) => Promise<any>} */
export const call = async (method, path, body) => (await send(method, path, body)).json();

/** @type {(path: string, query?: Record<string, string>) => Promise<any>} */
export const get = (path, query = {}) => call("GET", `${path}?${new URLSearchParams(query)}`);

/**
 * Saves a reply as a file. A plain link could not carry the token.
 * @param {string} path
 * @param {string} name
 */
export async function download(path, name) {
  const href = URL.createObjectURL(await (await send("GET", path)).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
