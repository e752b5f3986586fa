// Empties the phone's queue whenever the server answers. Two tabs may do so at once: a photo's id
// is its Idempotency-Key, so sending it twice makes one field.

import * as server from "./server.js";
import * as store from "./store.js";

/** @import { Check, Pairing, Photo, Slide } from "./types.js" */

// An analysis is asked for quickly just after its upload, while the slide is still on the stage.
const QUICK_POLL_MS = 150;
const QUICK_FOR_MS = 5000;
const POLL_MS = 1500;
const LONGEST_PAUSE_MS = 15_000;
const MOST_CHECKED = 200;

/**
 * @typedef {object} Page
 * @property {() => Slide | undefined} shownSlide
 * @property {() => Promise<void>} redraw
 * @property {(word: string) => void} warn
 */

export class Uploader {
  /** @type {string | null} The id of the photo that is on its way. */
  sending = null;
  offline = false;
  /** The patient of the slide on screen. A name is never stored on the phone. */
  shown = { slideId: "", name: "" };
  #page;
  #failures = 0;
  #timer = 0;
  #running = false;
  #woken = false;
  #uploadedAt = -Infinity;

  /** @param {Page} page */
  constructor(page) {
    this.#page = page;
  }

  async wake() {
    this.#woken = true;
    if (this.#running) return;
    this.#running = true;
    clearTimeout(this.#timer);
    let pause = LONGEST_PAUSE_MS;
    try {
      while (this.#woken) {
        this.#woken = false;
        pause = await this.#round();
      }
    } finally {
      this.#running = false;
      this.#timer = setTimeout(() => this.wake(), store.heldCount() ? POLL_MS : pause);
    }
  }

  /** Checks the codes and sends what may go. Returns how long to wait before the next round. */
  async #round() {
    /** @type {Pairing | undefined} */
    let pairing;
    try {
      await store.storeHeld();
      ({ pairing } = await store.everything());
      if (!pairing) return LONGEST_PAUSE_MS;
      await this.#sendPhotos(pairing);
      this.#failures = 0;
      if (!this.#page.shownSlide()?.fields?.some(isWaiting)) return LONGEST_PAUSE_MS;
      return performance.now() - this.#uploadedAt < QUICK_FOR_MS ? QUICK_POLL_MS : POLL_MS;
    } catch (error) {
      if (pairing && error instanceof server.Refusal && error.status === 401) {
        await store.endPairing(pairing.token);
        this.#page.warn("revoked");
      } else {
        this.offline = error instanceof server.Unreachable || error instanceof server.Refusal;
      }
      return Math.min(LONGEST_PAUSE_MS, POLL_MS * 2 ** this.#failures++);
    } finally {
      this.sending = null;
      await this.#page.redraw();
    }
  }

  /** @param {Pairing} pairing */
  async #sendPhotos(pairing) {
    const tried = new Set();
    let serverFault;
    for (;;) {
      await this.#check(pairing);
      const next = await nextPhoto(pairing, tried);
      if (!next) break;
      tried.add(next.photo.id);
      try {
        await this.#send(pairing, next.slide, next.photo);
      } catch (error) {
        if (!(error instanceof server.Refusal)) throw error;
        await store.updateSlide(next.slide.id, { mayCreate: next.slide.mayCreate });
        if (error.code === "codes_changed") continue; // The check will say what to ask.
        if (error.isFinal) await store.setRefusal(next.photo.id, error.message);
        // A photo that the server trips over must not hold up those behind it.
        else if (error.status >= 500) serverFault = error;
        else throw error;
      }
    }
    if (serverFault) throw serverFault;
  }

  /** @type {(pairing: Pairing, slide: Slide, photo: Photo) => Promise<void>} */
  async #send(pairing, slide, photo) {
    const bytes = await store.bytesOf(photo.id);
    if (!bytes) return; // Another tab has just sent it.
    // If the answer is lost, the patient may have been created and erased by the next attempt.
    if (slide.mayCreate) await store.updateSlide(slide.id, { mayCreate: false });
    this.sending = photo.id;
    await this.#page.redraw();
    await store.acknowledge(photo.id, await server.upload(pairing, slide, photo, bytes));
    this.#uploadedAt = performance.now();
  }

  /**
   * Asks the server how the phone's slides stand now, and for the counts of the one on screen.
   * @param {Pairing} pairing
   */
  async #check(pairing) {
    const { slides, photos } = await store.everything();
    const shownId = this.#page.shownSlide()?.id;
    const unsent = new Set(photos.filter(store.isUnsent).map(({ slideId }) => slideId));
    /** @param {Slide} slide */
    const rank = ({ id }) => (id === shownId ? 0 : unsent.has(id) ? 1 : 2);
    const own = slides
      .filter((slide) => slide.owner === pairing.owner && slide.state !== "erased")
      .sort((a, b) => rank(a) - rank(b))
      .slice(0, MOST_CHECKED);
    const answers = await server.check(pairing, own, shownId);
    const checks = new Map(own.map(({ id }, index) => [id, answers[index]]));
    const askedAbout = photos.filter((each) => each.slideId === shownId && each.fieldId).map(({ id }) => id);
    this.offline = false;
    this.shown = { slideId: shownId ?? "", name: checks.get(shownId ?? "")?.name ?? "" };
    await store.updateSlides((slide) => {
      const check = checks.get(slide.id);
      const counts = slide.id === shownId ? { fields: check?.fields, totals: check?.totals, askedAbout } : {};
      return check && { ...judge(slide, check), ...counts, about: undefined };
    });
    await this.#page.redraw();
    if (!slides.some(({ id, state }) => state === "erased" || checks.get(id)?.patient_id === null)) return;
    await store.forgetSlides(({ id, state }) => {
      if (state === "erased" && id === shownId) this.#page.warn("erased");
      return state === "erased";
    });
    await this.#page.redraw();
  }
}

/** @param {{status: string}} field */
const isWaiting = ({ status }) => status === "queued" || status === "running";

/**
 * A slide's state, from the server's answer and from what a person has already agreed to.
 * @type {(slide: Slide, check: Check) => Partial<Slide>}
 */
function judge(slide, { state, patient_id: patientId, round }) {
  if (slide.patientId && slide.patientId !== patientId) return { state: "erased" };
  const agreed = { newPatient: slide.mayCreate, signedSlide: slide.reopenRound === round }[state];
  return { state: agreed ? "ready" : state, patientId, round };
}

/**
 * Reads the store afresh, since the phone may be unpaired or the codes corrected at any time.
 * @type {(pairing: Pairing, tried: Set<string>) => Promise<{photo: Photo, slide: Slide} | null>}
 */
async function nextPhoto({ token }, tried) {
  const { pairing, slides, photos } = await store.everything();
  if (pairing?.token !== token) return null;
  const waiting = photos.filter(store.isUnsent).filter(({ id, refusal }) => !refusal && !tried.has(id));
  for (const slide of slides) {
    // The one place where a photo meets a token: both must have the same owner.
    if (slide.owner !== pairing.owner || slide.state !== "ready") continue;
    const photo = waiting.find((each) => each.slideId === slide.id);
    if (photo) return { photo, slide };
  }
  return null;
}
