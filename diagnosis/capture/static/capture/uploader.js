// Empties the device's queue whenever the server answers. Two tabs may do so at once: a photo's id
// is its Idempotency-Key, so sending it twice makes one field.

import * as server from "./server.js";
import * as store from "./store.js";
import { say } from "./view.js";

/** @import { Check, Photo, Sender, Slide } from "./types.js" */

// A photo's analysis is asked for quickly just after its upload, while the slide is on the stage.
const QUICK_POLL_MS = 150;
const QUICK_FOR_MS = 5000;
// During a scan, however many frames are sent.
const SCAN_POLL_MS = 700;
const POLL_MS = 1500;
const LONGEST_PAUSE_MS = 15_000;
const MOST_CHECKED = 200;

/**
 * @typedef {object} Page
 * @property {() => Slide | undefined} shownSlide
 * @property {() => boolean} isScanning
 * @property {() => Promise<void>} redraw
 * @property {(word: string) => void} warn
 * @property {(photoId: string, flags: string[], advice: string) => void} frameDropped
 */

export class Uploader {
  /** @type {string | null} The id of the photo that is on its way. */
  sending = null;
  /** Why nothing can be sent, in words. */
  trouble = "";
  /**
   * The server's last word on the slide on screen, and the photos that it had by then.
   * @type {(Check & {slideId: string, askedAbout: string[]}) | undefined}
   */
  shown;
  /** @type {Map<string, string>} The suspects' pictures, by their references. */
  pictures = new Map();
  #page;
  /** @type {Map<string, Check>} */
  #checks = new Map();
  /** @type {Map<number, string>} The photo ids of the frames that await analysis, by field. */
  #awaited = new Map();
  #failures = 0;
  #timer = 0;
  /** @type {Promise<void> | undefined} */
  #running;
  #woken = false;
  #checkedAt = -Infinity;
  #uploadedAt = -Infinity;

  /** @param {Page} page */
  constructor(page) {
    this.#page = page;
  }

  /** Resolves once it has done what it can for now. */
  wake() {
    this.#woken = true;
    return (this.#running ??= this.#run());
  }

  async #run() {
    clearTimeout(this.#timer);
    let pause = LONGEST_PAUSE_MS;
    try {
      while (this.#woken) {
        this.#woken = false;
        pause = await this.#round();
      }
    } finally {
      this.#running = undefined;
      if (store.heldCount()) pause = POLL_MS;
      if (pause < Infinity) this.#timer = setTimeout(() => this.wake(), pause);
    }
  }

  /** Checks the slides and sends what may go. Returns how long to wait before the next round. */
  async #round() {
    /** @type {Sender | undefined} */
    let sender;
    try {
      await store.storeHeld();
      ({ sender } = await store.everything());
      if (!sender) return LONGEST_PAUSE_MS;
      await this.#sendPhotos(sender);
      this.#failures = 0;
      if (this.#awaited.size || this.#page.isScanning()) return SCAN_POLL_MS;
      if (this.shown?.fields?.some(isWaiting)) {
        return performance.now() - this.#uploadedAt < QUICK_FOR_MS ? QUICK_POLL_MS : POLL_MS;
      }
      // An idle page that went on asking would keep its person signed in.
      return sender.token ? LONGEST_PAUSE_MS : Infinity;
    } catch (error) {
      const isRefusal = error instanceof server.Refusal;
      if (sender?.token && isRefusal && error.status === 401) {
        await store.endPairing(sender.token);
        this.#page.warn("revoked");
      } else if (isRefusal && error.isDenial) {
        this.trouble = say(sender?.token || error.status === 404 ? "noRole" : "signedOut");
      } else if (isRefusal) this.trouble = error.message;
      else this.trouble = error instanceof server.Unreachable ? say("offline") : "";
      return Math.min(LONGEST_PAUSE_MS, POLL_MS * 2 ** this.#failures++);
    } finally {
      this.sending = null;
      await this.#page.redraw();
    }
  }

  /** @param {Sender} sender */
  async #sendPhotos(sender) {
    const tried = new Set();
    let serverFault;
    for (;;) {
      const isFresh = performance.now() - this.#checkedAt < SCAN_POLL_MS;
      if (!isFresh || !(this.#awaited.size || this.#page.isScanning())) await this.#check(sender);
      const next = await this.#nextPhoto(sender, tried);
      if (!next) break;
      tried.add(next.photo.id);
      try {
        await this.#send(sender, next);
      } catch (error) {
        if (!(error instanceof server.Refusal)) throw error;
        if (error.code === "codes_changed") await this.#check(sender); // It will say what to ask.
        else if (error.isFinal) await this.#refuse(next.photo, error.message);
        // A photo that the server trips over must not hold up those behind it.
        else if (error.status >= 500) serverFault = error;
        else throw error;
      }
    }
    if (serverFault) throw serverFault;
  }

  /** @type {(sender: Sender, next: {slide: Slide, check: Check, photo: Photo}) => Promise<void>} */
  async #send(sender, { slide, check, photo }) {
    const bytes = await store.bytesOf(photo.id);
    if (!bytes) return; // Another tab has just sent it.
    this.sending = photo.id;
    if (!photo.isFrame) await this.#page.redraw();
    const fieldId = await server.upload(sender, slide, check, photo, bytes);
    await store.acknowledge(photo.id, fieldId);
    if (photo.isFrame) this.#awaited.set(fieldId, photo.id);
    else this.#uploadedAt = performance.now();
  }

  /** @type {(photo: Photo, why: string) => Promise<void>} */
  async #refuse(photo, why) {
    if (!photo.isFrame) return store.setRefusal(photo.id, why);
    this.#page.frameDropped(photo.id, ["refused"], why);
    return store.discardPhoto(photo.id);
  }

  /**
   * Asks the server how the device's slides stand now, and for the counts of the one on screen.
   * @param {Sender} sender
   */
  async #check(sender) {
    const { slides, photos } = await store.everything();
    const shownId = this.#page.shownSlide()?.id;
    const unsent = new Set(photos.filter(store.isUnsent).map(({ slideId }) => slideId));
    /** @param {Slide} slide */
    const rank = ({ id }) => (id === shownId ? 0 : unsent.has(id) ? 1 : 2);
    const own = slides
      .filter((slide) => slide.owner === sender.owner)
      .sort((a, b) => rank(a) - rank(b))
      .slice(0, MOST_CHECKED);
    const frames = [...this.#awaited.keys()].slice(0, MOST_CHECKED);
    const answers = await server.check(sender, own, { id: shownId, frames, pictures: [...this.pictures.keys()] });
    const checks = new Map(own.map(({ id }, index) => [id, answers[index]]));
    [this.#checks, this.#checkedAt, this.trouble] = [checks, performance.now(), ""];
    const shown = checks.get(shownId ?? "");
    const askedAbout = photos.filter((each) => each.slideId === shownId && each.fieldId).map(({ id }) => id);
    this.shown = shown && { ...shown, slideId: shownId ?? "", askedAbout };
    this.pictures = new Map(shown?.suspects?.map(({ ref, picture }) => [ref, picture ?? this.pictures.get(ref) ?? ""]));
    for (const { id, flags, advice } of shown?.frames?.dropped ?? []) {
      this.#page.frameDropped(this.#awaited.get(id) ?? "", flags, advice);
    }
    for (const id of frames) if (!shown?.frames?.waiting.includes(id)) this.#awaited.delete(id);
    await store.updateSlides((slide) => {
      const check = checks.get(slide.id);
      return check && judge(slide, check);
    });
    await this.#page.redraw();
    if (!answers.some(({ state }) => state === "gone")) return;
    await store.forgetSlides(({ id, state }) => {
      if (state === "gone" && id === shownId) this.#page.warn("gone");
      return state === "gone";
    });
    await this.#page.redraw();
  }

  /**
   * Reads the store afresh, since the phone may be unpaired or a slide corrected at any time.
   * @type {(sender: Sender, tried: Set<string>) => Promise<{slide: Slide, check: Check, photo: Photo} | null>}
   */
  async #nextPhoto({ token }, tried) {
    const { sender, slides, photos } = await store.everything();
    if (!sender || sender.token !== token) return null;
    const waiting = photos.filter(store.isUnsent).filter(({ id, refusal }) => !refusal && !tried.has(id));
    for (const slide of slides) {
      const check = this.#checks.get(slide.id);
      // The one place where a photo meets a sender: both must have the same owner.
      if (slide.owner !== sender.owner || slide.state !== "ready" || !check) continue;
      const photo = waiting.find((each) => each.slideId === slide.id);
      if (photo) return { slide, check, photo };
    }
    return null;
  }
}

/** @param {{status: string}} field */
const isWaiting = ({ status }) => status === "queued" || status === "running";

/**
 * A slide's record, from the server's answer and from what a person has already agreed to.
 * Once the server has named the slide, the patient's code is no longer kept.
 * @type {(slide: Slide, check: Check) => Partial<Slide>}
 */
function judge(slide, { state, id, round }) {
  if (!id) return { state };
  const isAgreed = state === "closedSlide" && slide.reopenRound === round;
  return { state: isAgreed ? "ready" : state, serverId: id, patient: undefined, round };
}
