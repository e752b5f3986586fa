// One scan: shows a source's frames to the picker, and hands on those that it keeps as JPEGs.

import { SIDE } from "./picker/view.js";
import { newId } from "./store.js";

/** @import { Decision, Picker, Place } from "./picker/picker.js" */
/** @import { Source } from "./types.js" */

const FRAME_MS = 70;
// At 0.92 the models find fewer parasites in a frame with grain.
const JPEG_QUALITY = 0.95;
const REMEMBERED = 300;

/**
 * @typedef {object} Listener
 * @property {(frame: {id: string, replaces?: string}, jpeg: ArrayBuffer) => void} keep
 * @property {(cue?: string) => void} judged
 * @property {(reason: string) => void} ended
 */

/** @param {boolean} isRead */
const newContext = (isRead) =>
  /** @type {CanvasRenderingContext2D} */ (
    document.createElement("canvas").getContext("2d", { alpha: false, willReadFrequently: isRead })
  );

export class Scan {
  picker;
  isRunning = true;
  #listener;
  #timer = 0;
  // The source moves on meanwhile, so a frame is copied before it is judged.
  #current = newContext(false);
  #held = newContext(false);
  #middle = newContext(true);
  #grey = new Uint8Array(SIDE * SIDE);
  /** @type {Map<string, Place>} By the id of their last frame. */
  #sent = new Map();

  /**
   * @param {Source} source
   * @param {Picker} picker
   * @param {Listener} listener
   */
  constructor(source, picker, listener) {
    this.picker = picker;
    this.source = source;
    this.#listener = listener;
    Object.assign(this.#middle.canvas, { width: SIDE, height: SIDE });
    source.onEnd = (reason) => this.end(reason);
    this.#timer = setTimeout(() => this.#tick());
  }

  /**
   * @param {string} reason
   * @param {boolean} keepsLast Whether to send the frame that is still held.
   */
  end(reason, keepsLast = true) {
    if (!this.isRunning) return;
    this.isRunning = false;
    clearTimeout(this.#timer);
    if (keepsLast) this.#carryOut(this.picker.finish());
    this.source.stop();
    this.#listener.ended(reason);
  }

  /** @param {string} id A frame that the server found poor. */
  drop(id) {
    const place = this.#sent.get(id);
    if (place) place.isDropped = true;
  }

  #tick() {
    const began = performance.now();
    const time = this.source.time();
    if (time !== null && this.isRunning) {
      const decision = this.picker.judge(this.#grab(), time);
      this.#carryOut(decision);
      this.#listener.judged(decision.cue);
      if (decision.end) this.end(decision.end);
    }
    if (this.isRunning) this.#timer = setTimeout(() => this.#tick(), FRAME_MS - (performance.now() - began));
  }

  /** Copies the source's frame, and returns its middle square. Stain shows best in green. */
  #grab() {
    const { picture } = this.source;
    const isVideo = picture instanceof HTMLVideoElement;
    const [width, height] = isVideo ? [picture.videoWidth, picture.videoHeight] : [picture.width, picture.height];
    const { canvas } = this.#current;
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    this.#current.drawImage(picture, 0, 0, width, height);
    const side = Math.min(width, height);
    this.#middle.drawImage(canvas, (width - side) / 2, (height - side) / 2, side, side, 0, 0, SIDE, SIDE);
    const { data } = this.#middle.getImageData(0, 0, SIDE, SIDE);
    const grey = this.#grey;
    for (let at = 0; at < grey.length; at++) grey[at] = data[4 * at + 1];
    return grey;
  }

  /** @param {Decision} decision */
  #carryOut({ send, hold }) {
    if (send) this.#send(send);
    if (hold) [this.#held, this.#current] = [this.#current, this.#held];
  }

  /** @param {Place} place */
  #send(place) {
    const frame = { id: newId(), replaces: [...this.#sent].find(([, each]) => each === place)?.[0] };
    this.#sent.delete(frame.replaces ?? "");
    this.#sent.set(frame.id, place);
    for (const id of [...this.#sent.keys()].slice(0, -REMEMBERED)) this.#sent.delete(id);
    // Chrome puts `toBlob` off for seconds on a page that is never idle.
    const [, base64] = this.#held.canvas.toDataURL("image/jpeg", JPEG_QUALITY).split(",");
    if (!base64) return this.end("notEncoded", false);
    const text = atob(base64);
    const jpeg = new Uint8Array(text.length);
    for (let at = 0; at < jpeg.length; at++) jpeg[at] = text.charCodeAt(at);
    this.#listener.keep(frame, jpeg.buffer);
  }
}
