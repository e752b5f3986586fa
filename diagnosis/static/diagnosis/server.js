// Calls to the server, with every way of failing turned into an answer.

const csrfToken = document.querySelector('meta[name="csrf-token"]').content;

// Gives {ok, status, body}. Status 0: no answer from Smearlab itself, so the outcome is unknown.
export async function call(url, data, seconds = 20) {
  const isJson = data !== undefined && !(data instanceof FormData);
  try {
    const response = await fetch(url, {
      method: data === undefined ? "GET" : "POST",
      body: isJson ? JSON.stringify(data) : data,
      headers: {
        Accept: "application/json",
        "X-CSRFToken": csrfToken,
        "HX-Request": "true", // Asks for 401 in place of a redirect to the sign-in page.
        ...(isJson && { "Content-Type": "application/json" }),
      },
      signal: AbortSignal.timeout(1000 * seconds),
    });
    const body = await response.json().catch(() => null);
    if (body) return { ok: response.ok, status: response.status, body };
    const refused = response.status >= 400 && response.status < 500;
    return { ok: false, status: refused ? response.status : 0, body: {} };
  } catch {
    return { ok: false, status: 0, body: {} };
  }
}

// A 403 with no code is the CSRF check: the person has signed in again in another tab.
export function isSignedOut({ status, body }) {
  return status === 401 || (status === 403 && !body.code);
}
