// Requests to the API. Each names its token, and the server prefers that to any sign-in cookie.

/** @import { Check, Pairing, Photo, Slide } from "./types.js" */

// On a bad network a request often neither ends nor fails.
const SILENCE_MS = 45_000;

// No answer from Smearlab itself: the request may or may not have arrived.
export class Unreachable extends Error {}

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {{code: string, detail: string}} body
   */
  constructor(status, { code, detail }) {
    super(detail);
    this.status = status;
    this.code = code;
  }

  get isFinal() {
    return this.status < 500 && ![401, 408, 429].includes(this.status);
  }
}

/**
 * Uses XMLHttpRequest, because fetch does not report an upload's progress.
 * @param {string} method
 * @param {string} url
 * @param {{token?: string, body?: string | FormData, headers?: Record<string, string>}} options
 * @returns {Promise<any>}
 */
function request(method, url, { token, body, headers = {} }) {
  return new Promise((resolve, reject) => {
    const xhr = new XMLHttpRequest();
    let timer = 0;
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

/** @type {(url: string, data: object, token?: string) => Promise<any>} */
const post = (url, data, token) =>
  request("POST", url, { token, body: JSON.stringify(data), headers: { "Content-Type": "application/json" } });

/** @type {(pairing: Pairing, slides: Slide[], shownId?: string) => Promise<Check[]>} */
export async function check({ token, site }, slides, shownId) {
  const held = slides.map(({ id, patient, slide }) => ({ patient, slide, shown: id === shownId }));
  const answer = await post("/capture/check/", { site, slides: held }, token);
  if (answer?.slides?.length !== slides.length) throw new Unreachable();
  return answer.slides;
}

/**
 * Resolves to the field's id. The server refuses the photo if the last check no longer holds.
 * @type {(pairing: Pairing, slide: Slide, photo: Photo, bytes: ArrayBuffer) => Promise<number>}
 */
export async function upload({ token, site }, { patient, slide, patientId, reopenRound }, photo, bytes) {
  const body = new FormData();
  for (const [name, value] of Object.entries({ site, patient, slide })) body.set(name, value);
  if (photo.film) body.set("film", photo.film);
  if (patientId) body.set("patient_id", String(patientId));
  body.set("reopen_round", String(reopenRound ?? 0));
  body.set("image", new Blob([bytes]), "photo");
  const headers = { "Idempotency-Key": photo.id };
  const receipt = await request("POST", "/api/v1/fields/", { token, body, headers });
  if (!Number.isInteger(receipt?.id)) throw new Unreachable();
  return receipt.id;
}

/** @type {(secret: string, device: string) => Promise<Pairing>} */
export const pair = (secret, device) => post("/capture/pair/", { secret, device });

/** @param {Pairing} pairing */
export const revoke = ({ token }) => request("DELETE", "/api/v1/me/token/", { token });
