// Decides which frames of a scan to keep. It knows no browser: it is given grey pixels and the time.
//
// A place's sharpest frame is held, and sent once the stage moves on or the focus has settled.
// Lengths are in sides of the judged square, and times in seconds. When in doubt it keeps a frame,
// because the server counts each cell once however frames overlap.

import { newShare, offset } from "./matching.js";
import { Tracker, add, distance } from "./tracker.js";
import { describe } from "./view.js";

/** @import { Point } from "./matching.js" */
/** @import { View } from "./view.js" */

const SAME_PLACE = 0.03;
// After a move, the stage rests when it is slower than this. A tremor is slower still.
const REST_SPEED = 0.09;
const MOVE_SPEED = 0.16;
// Without a move before it, a slow drift would pass for one rest after another.
const STANDSTILL_SPEED = 0.02;
const FASTEST_DRIFT = 1.2;
// A longer move is a drift, from which frames are kept. A shorter one only leads to the next rest.
const DRIFT_AFTER = 0.7;
// Frames this far apart may miss a rest, so each is judged as if the stage were drifting.
const SLOW_CAMERA = 0.22;
// Nearer than this to an earlier place, the slivers that a tremor shows are not worth a frame.
const LEAST_STEP = 0.06;
const NEW_AT_REST = 0.009;
const NEW_IN_DRIFT = 0.4;
const TAIL_REACH = 0.15;
const SETTLED_AFTER = 1.5;
// How much sharper a frame must be to take the place of one that is held or dropped, or was sent.
const SHARPER = 1.03;
const MUCH_SHARPER = 1.25;
// This only spares the server the hopeless frames. Its own checks know the cells' size.
const LEAST_FOCUS = 0.011;
// Not asked at a rest, where it is an eyepiece's pointer that makes the edges uneven.
const LEAST_EVENNESS_IN_DRIFT = 0.75;
// Of the focus of the last places.
const SOFT = 0.55;
const ADVICE_AFTER = 1;
const ADVICE_EVERY = 2.5;
// Changing a slide under oil takes longer than this. Crossing to the other film does not.
const SLIDE_LEFT_AFTER = 3;
// Dirty optics can show a blur where there is no slide. Finding the focus gets this long.
const BLUR_MEANS_LEFT_AFTER = 8;
const LONG_PAUSE = 60;
const LONGEST_SETTING_UP = 180;
const NEIGHBOURS = 5;
const REMEMBERED = 300;

/**
 * @typedef {object} Place
 * @property {Point} position A guess, where the stage moved too fast to follow.
 * @property {number} stretch
 * @property {Int8Array} pattern
 * @property {number} detail Of its sharpest frame.
 * @property {number} focus
 * @property {boolean} isAnnounced
 * @property {boolean} [isDropped] Set this when the server finds it poor, so that it is new again.
 *
 * @typedef {object} Decision To be carried out in this order.
 * @property {Place} [send] Send the held frame. It replaces any that was sent of this place.
 * @property {boolean} [hold] Hold this frame.
 * @property {"kept" | "slower" | "refocus"} [cue]
 * @property {"slideLeft" | "longPause" | "earlierSlide"} [end]
 */

export class Picker {
  /** @type {Place[]} The latest ones. */
  places = [];
  tracker = new Tracker();
  /** @type {Int8Array | undefined} The pattern of the latest frame that showed cells. */
  lastSeen;
  #ofEarlierSlide;
  /** @type {Place | undefined} */
  #held;
  /** @type {Place | undefined} A drift's latest frame, which is sent only if no other follows. */
  #tail;
  /** @type {{position: Point, stretch: number, share: number} | undefined} */
  #compared;
  #hasMoved = true;
  #unseen = 0;
  /** When each of these last happened. */
  #at = { frame: NaN, held: NaN, rest: NaN, fine: NaN, advice: -Infinity };

  /** @param {Int8Array} [ofEarlierSlide] What the scan of another slide saw last. */
  constructor(ofEarlierSlide) {
    this.#ofEarlierSlide = ofEarlierSlide;
  }

  /**
   * @param {Uint8Array} grey
   * @param {number} time
   * @returns {Decision}
   */
  judge(grey, time) {
    const at = this.#at;
    if (Number.isNaN(at.frame)) at.frame = at.held = at.rest = at.fine = time;
    const gap = time - at.frame;
    at.frame = time;
    const view = describe(grey);
    // A slide can also be changed while no frame comes, as when the tab is hidden.
    if (!view || gap > SLIDE_LEFT_AFTER) this.#unseen += gap;
    else if (view.focus < LEAST_FOCUS) this.#unseen += (gap * SLIDE_LEFT_AFTER) / BLUR_MEANS_LEFT_AFTER;
    if (!this.places.length) this.#unseen = 0;
    if (this.#unseen >= SLIDE_LEFT_AFTER) return { ...this.finish(), end: "slideLeft" };
    if (time - at.held > (this.places.length ? LONG_PAUSE : LONGEST_SETTING_UP)) {
      return { ...this.finish(), end: "longPause" };
    }
    if (view && this.#showsEarlierSlide(view)) return { end: "earlierSlide" };
    if (view && view.focus >= LEAST_FOCUS) this.lastSeen = view.pattern;
    if (view) return this.#judgeView(view, time, gap);
    this.tracker.lose();
    this.#hasMoved = true;
    at.fine = time;
    return this.finish();
  }

  /** @returns {Decision} */
  finish() {
    const send = this.#held ?? (this.#tail && this.#remember(this.#tail));
    this.#held = undefined;
    return send ? { send } : {};
  }

  /** @param {View} view */
  #showsEarlierSlide({ pattern }) {
    return Boolean(this.#ofEarlierSlide && !this.places.length && offset(this.#ofEarlierSlide, pattern));
  }

  /** @type {(view: View, time: number, gap: number) => Decision} */
  #judgeView(view, time, gap) {
    const { tracker } = this;
    const at = this.#at;
    tracker.follow(view.pattern, time);
    const speed = tracker.speed(0.15);
    this.#hasMoved ||= speed > MOVE_SPEED;
    const isSlow = Math.min(speed, tracker.speed(0.35)) < REST_SPEED;
    const isResting = isSlow && (this.#hasMoved || tracker.speed(0.35) < STANDSTILL_SPEED);
    if (isResting) at.rest = time;

    const last = this.places.at(-1);
    const isAtLast = last && this.#isAt(last);
    const earlier = this.places.slice(-6, isAtLast ? -1 : undefined).map(({ focus }) => focus);
    const usualFocus = earlier.sort((a, b) => a - b)[(earlier.length - 1) >> 1] ?? 0;
    const isUsable = view.focus >= LEAST_FOCUS;
    const isSharp = isUsable && view.focus >= SOFT * usualFocus;
    const mayDrift = gap > SLOW_CAMERA || ((!last || time - at.rest > DRIFT_AFTER) && speed < FASTEST_DRIFT);
    const isDrifting = mayDrift && isSharp && view.evenness >= LEAST_EVENNESS_IN_DRIFT;

    const isNearTail = this.#tail && this.#isAt(this.#tail, TAIL_REACH);
    const decision = isAtLast ? this.#refine(last, view, time) : isNearTail ? {} : this.finish();
    const isCandidate = isResting ? isUsable : isDrifting;
    if (isCandidate) this.#unseen = 0;
    const share = isCandidate && !isAtLast ? this.#newShare(view) : 0;
    if (share >= NEW_AT_REST) {
      const place = { ...view, position: tracker.position, stretch: tracker.stretch, isAnnounced: false };
      if (isResting || share >= NEW_IN_DRIFT) this.#hold(this.#remember(place), view, time);
      else this.#tail = place;
      decision.hold = true;
    }

    const here = isAtLast ? last : this.#held;
    if (isSharp && here && !here.isAnnounced) {
      here.isAnnounced = true;
      decision.cue = "kept";
    }
    if (here?.isAnnounced || (isSlow ? isSharp : isDrifting)) at.fine = time;
    if (time - at.fine > ADVICE_AFTER && time - at.advice > ADVICE_EVERY) {
      at.advice = time;
      decision.cue = isSlow ? "refocus" : "slower";
    }
    return decision;
  }

  /** @type {(place: {position: Point, stretch: number}, reach?: number) => boolean} */
  #isAt({ position, stretch }, reach = SAME_PLACE) {
    return stretch === this.tracker.stretch && distance(position, this.tracker.position) < reach;
  }

  /** @param {Place} place */
  #remember(place) {
    this.places = [...this.places.slice(1 - REMEMBERED), place];
    this.#tail = this.#compared = undefined;
    return place;
  }

  /** @type {(place: Place, view: View, time: number) => Decision} */
  #refine(place, view, time) {
    const isTaken = !this.#held && !place.isDropped;
    if (view.detail > place.detail * (isTaken ? MUCH_SHARPER : SHARPER)) return this.#hold(place, view, time);
    return time - this.#at.held > SETTLED_AFTER ? this.finish() : {};
  }

  /** @type {(place: Place, view: View, time: number) => Decision} */
  #hold(place, { detail, focus }, time) {
    if (place.isDropped) place.isAnnounced = false;
    this.#held = Object.assign(place, { detail, focus, isDropped: false });
    this.#tail = undefined;
    this.#hasMoved = false;
    this.#at.held = time;
    return { hold: true };
  }

  /**
   * The share of the view that is in no earlier place. Only matching pixels make a
   * part old, so an error of tracking never costs a field. A match also corrects the position.
   * @type {(view: View) => number}
   */
  #newShare({ pattern }) {
    const { tracker, places } = this;
    if (this.#compared && this.#isAt(this.#compared)) return this.#compared.share;
    const good = places.filter(({ isDropped }) => !isDropped);
    /** @param {Place} place */
    const away = ({ position }) => distance(position, tracker.position);
    const nearest = good.filter((place) => away(place) < 2.5).sort((a, b) => away(a) - away(b));
    const matches = [...new Set([...good.slice(-2), ...nearest.slice(0, NEIGHBOURS)])]
      .flatMap((place) => {
        const shift = offset(place.pattern, pattern);
        return shift ? [{ place, pattern: place.pattern, shift }] : [];
      })
      .sort((a, b) => Math.hypot(a.shift.x, a.shift.y) - Math.hypot(b.shift.x, b.shift.y));
    const last = places.at(-1);
    if (matches.length) {
      tracker.moveTo(add(matches[0].place.position, matches[0].shift));
      matches[0].place.stretch = tracker.stretch;
    } else if (last && last.stretch !== tracker.stretch && away(last) < 1) {
      tracker.moveTo(add(last.position, tracker.heading, 1.2));
    }
    const isRepeat = matches.some(({ shift }) => Math.hypot(shift.x, shift.y) < LEAST_STEP);
    const share = isRepeat ? 0 : newShare(pattern, matches);
    this.#compared = { position: tracker.position, stretch: tracker.stretch, share };
    return share;
  }
}
