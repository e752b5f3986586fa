// Requests to the API. Each names its token, and the server prefers that to any sign-in cookie.

// On a bad network a request often neither ends nor fails.
const SILENCE_MS = 45_000;

// No answer from Smearlab itself: the request may or may not have arrived.
export class Unreachable extends Error {}

export class Refusal extends Error {
  constructor(status, { code, detail }) {
    super(detail);
    Object.assign(this, { status, code });
  }

  get isFinal() {
    return this.status < 500 && ![401, 408, 429].includes(this.status);
  }
}

// XMLHttpRequest, because fetch does not report an upload's progress.
function request(method, url, { token, body, headers = {} }) {
  return new Promise((resolve, reject) => {
    const xhr = new XMLHttpRequest();
    let timer;
    const heard = () => {
      clearTimeout(timer);
      timer = setTimeout(() => xhr.abort(), SILENCE_MS);
    };
    const giveUp = () => xhr.abort();
    xhr.open(method, url);
    xhr.responseType = "json";
    xhr.setRequestHeader("Accept-Language", document.documentElement.lang);
    if (token !== undefined) xhr.setRequestHeader("Authorization", `Bearer ${token}`);
    for (const [name, value] of Object.entries(headers)) xhr.setRequestHeader(name, value);
    xhr.upload.onprogress = xhr.onprogress = heard;
    xhr.onloadend = () => {
      clearTimeout(timer);
      removeEventListener("offline", giveUp);
      const { status, response } = xhr;
      if (status === 204 || (status >= 200 && status < 300 && response)) resolve(response);
      // A proxy's or a hotspot's own page is neither an acknowledgement nor a refusal.
      else reject(response?.code ? new Refusal(status, response) : new Unreachable());
    };
    addEventListener("offline", giveUp);
    heard();
    xhr.send(body);
  });
}

export async function list({ token, site }, collection, filters) {
  const rows = [];
  let query = `?${new URLSearchParams({ site, limit: 200, ...filters })}`;
  while (query) {
    const page = await request("GET", `/api/v1/${collection}/${query}`, { token });
    if (!page?.results) throw new Unreachable();
    rows.push(...page.results);
    query = page.next && new URL(page.next).search;
  }
  return rows;
}

export async function upload({ token, site }, { patient, slide }, photoId, bytes) {
  const body = new FormData();
  for (const [name, value] of Object.entries({ site, patient, slide })) body.set(name, value);
  body.set("image", new Blob([bytes]), "photo");
  const headers = { "Idempotency-Key": photoId };
  const receipt = await request("POST", "/api/v1/fields/", { token, body, headers });
  if (!Number.isInteger(receipt?.id)) throw new Unreachable();
  return receipt.id;
}

export const pair = (secret, device) =>
  request("POST", "/capture/pair/", {
    body: JSON.stringify({ secret, device }),
    headers: { "Content-Type": "application/json" },
  });

export const revoke = ({ token }) => request("DELETE", "/api/v1/me/token/", { token });
