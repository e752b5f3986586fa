// Follows the stage from frame to frame.

import { offset } from "./matching.js";

/** @import { Point } from "./matching.js" */

// Frames are compared with one anchor until it is this far behind, so that errors do not add up.
const ANCHOR_REACH = 0.1;
const TRAIL_SECONDS = 1;

/** @type {(a: Point, b: Point) => number} */
export const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
/** @type {(a: Point, b: Point, times?: number) => Point} */
export const add = (a, b, times = 1) => ({ x: a.x + times * b.x, y: a.y + times * b.y });

export class Tracker {
  position = { x: 0, y: 0 };
  /** Goes up whenever the track is lost. Positions are exact only within one stretch. */
  stretch = 0;
  /** The direction in which the stage last moved. */
  heading = { x: 1, y: 0 };
  /** @type {{pattern: Int8Array, position: Point} | null} */
  #anchor = null;
  /** @type {{time: number, position: Point}[]} Newest first. */
  #trail = [];

  /**
   * @param {Int8Array} pattern
   * @param {number} time
   */
  follow(pattern, time) {
    const anchor = this.#anchor;
    const shift = anchor && offset(anchor.pattern, pattern);
    if (anchor && shift) {
      const position = add(anchor.position, shift);
      const moved = distance(position, this.position);
      if (moved > 0.02) this.heading = add({ x: 0, y: 0 }, add(position, this.position, -1), 1 / moved);
      this.position = position;
    } else this.lose();
    if (!shift || Math.hypot(shift.x, shift.y) > ANCHOR_REACH) {
      this.#anchor = { pattern, position: this.position };
    }
    const recent = this.#trail.filter((each) => time - each.time < TRAIL_SECONDS);
    this.#trail = [{ time, position: this.position }, ...recent];
  }

  lose() {
    this.stretch++;
    this.#anchor = null;
    this.#trail = [];
  }

  /** @param {Point} position Where the last frame is now known to be. */
  moveTo(position) {
    const correction = add(position, this.position, -1);
    for (const each of [this.#anchor, ...this.#trail]) {
      if (each) each.position = add(each.position, correction);
    }
    this.position = position;
  }

  /**
   * Sides a second over the last `seconds` or a little more. Infinity if not followed that long.
   * @param {number} seconds
   */
  speed(seconds) {
    const [now] = this.#trail;
    const then = this.#trail.find(({ time }) => now.time - time >= seconds);
    return then ? distance(now.position, then.position) / (now.time - then.time) : Infinity;
  }
}
