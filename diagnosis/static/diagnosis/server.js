// Calls to the server. Every way of failing becomes an answer, so nothing here throws.

/**
 * @typedef {object} Answer
 * @property {boolean} ok
 * @property {number} status 0 if Smearlab itself did not answer, so that the outcome is unknown.
 * @property {any} body
 */

const csrfToken = document.querySelector('meta[name="csrf-token"]')?.getAttribute("content") ?? "";

/**
 * GET `url`, or POST `data` to it as JSON or as a form.
 * @param {string} url
 * @param {object} [data]
 */
export function call(url, data, seconds = 20) {
  return request(data === undefined ? "GET" : "POST", url, { data, seconds });
}

/**
 * @param {string} method
 * @param {string} url
 * @param {{data?: object, headers?: Record<string, string>, seconds?: number}} [options]
 * @returns {Promise<Answer>}
 */
export async function request(method, url, { data, headers = {}, seconds = 20 } = {}) {
  const isJson = data !== undefined && !(data instanceof FormData);
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(), 1000 * seconds);
  try {
    const response = await fetch(url, {
      method,
      body: isJson ? JSON.stringify(data) : /** @type {FormData} */ (data),
      headers: {
        Accept: "application/json",
        "Accept-Language": document.documentElement.lang,
        "X-CSRFToken": csrfToken,
        "HX-Request": "true", // Asks for 401 in place of a redirect to the sign-in page.
        ...(isJson && { "Content-Type": "application/json" }),
        ...headers,
      },
      signal: timeout.signal,
    });
    const body = response.status === 204 ? {} : await response.json().catch(() => null);
    if (body) return { ok: response.ok, status: response.status, body };
    const refused = response.status >= 400 && response.status < 500;
    return { ok: false, status: refused ? response.status : 0, body: {} };
  } catch {
    return { ok: false, status: 0, body: {} };
  } finally {
    clearTimeout(timer);
  }
}

/**
 * Whether the person must sign in again. A failed CSRF check means that they did, in another tab.
 * @param {Answer} answer
 */
export function isSignedOut({ status, body }) {
  return status === 401 || (status === 403 && (!body.code || body.detail.startsWith("CSRF")));
}
