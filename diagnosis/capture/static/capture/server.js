// Requests to the API. A paired phone names its token, which the server prefers to any sign-in.

/** @import { Check, Listed, Photo, Sender, Slide } from "./types.js" */

// On a bad network a request often neither ends nor fails.
const SILENCE_MS = 45_000;
const CSRF_TOKEN = document.querySelector('meta[name="csrf-token"]')?.getAttribute("content");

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

  /** Whether it is about the sender, and not about what they sent. */
  get isDenial() {
    return [401, 403, 404].includes(this.status);
  }

  get isFinal() {
    return this.status < 500 && !this.isDenial && ![408, 429].includes(this.status);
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
    else if (CSRF_TOKEN) xhr.setRequestHeader("X-CSRFToken", CSRF_TOKEN);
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

/**
 * @param {Sender} sender
 * @param {Slide[]} slides
 * @param {{id?: string, frames: number[], pictures: string[]}} shown The slide on screen, the frames
 *   whose fate is not known yet, and the suspects whose pictures the page has.
 * @returns {Promise<Check[]>}
 */
export async function check({ token, site }, slides, { id: shownId, frames, pictures }) {
  const held = slides.map(({ id, serverId, patient, slide }) => ({
    ...(serverId ? { id: serverId } : { patient, slide }),
    shown: id === shownId,
  }));
  const answer = await post("/capture/check/", { site, slides: held, frames, pictures }, token);
  if (answer?.slides?.length !== slides.length) throw new Unreachable();
  return answer.slides;
}

/** @type {(sender: Sender, search: string) => Promise<Listed[]>} */
export async function waitingSlides({ token, site }, search) {
  const answer = await post("/capture/slides/", { site, search }, token);
  if (!answer?.slides) throw new Unreachable();
  return answer.slides;
}

/**
 * Resolves to the field's id. The server refuses the photo if the check no longer holds.
 * @type {(sender: Sender, slide: Slide, check: Check, photo: Photo, bytes: ArrayBuffer) => Promise<number>}
 */
export async function upload({ token, site }, { reopenRound }, check, photo, bytes) {
  const body = new FormData();
  const values = {
    site,
    patient: check.patient,
    slide: check.slide,
    slide_id: check.id,
    reopen_round: reopenRound ?? 0,
    film: photo.film,
    is_frame: photo.isFrame,
    replaces: photo.replaces,
  };
  for (const [name, value] of Object.entries(values)) if (value != null) body.set(name, String(value));
  body.set("image", new Blob([bytes]), "photo");
  const headers = { "Idempotency-Key": photo.id };
  const receipt = await request("POST", "/api/v1/fields/", { token, body, headers });
  if (!Number.isInteger(receipt?.id)) throw new Unreachable();
  return receipt.id;
}

/** @type {(secret: string, device: string) => Promise<Sender>} */
export const pair = (secret, device) => post("/capture/pair/", { secret, device });

/** @param {Sender} pairing */
export const revoke = ({ token }) => request("DELETE", "/api/v1/me/token/", { token });
