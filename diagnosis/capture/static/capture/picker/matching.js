// Finds how far the stage moved between two patterns, by cross-correlation.

import { PATTERN as N } from "./view.js";

const LEAST_LIKENESS = 0.6;
const LEAST_SHARED = 0.25;

/** @typedef {{x: number, y: number}} Point In sides of the judged square. */

const TURNS = Float32Array.from({ length: N }, (_, k) => Math.cos((2 * Math.PI * k) / N));
const REVERSED = Uint8Array.from({ length: N }, (_, k) =>
  parseInt([...(k + N).toString(2).slice(1)].reverse().join(""), 2),
);
const [real, imaginary, productReal, productImaginary] = [0, 0, 0, 0].map(() => new Float32Array(N * N));

/**
 * Where the view `later` lies from `earlier`, or null unless they show the same cells.
 * @type {(earlier: Int8Array, later: Int8Array) => Point | null}
 */
export function offset(earlier, later) {
  const surface = correlate(earlier, later);
  let peak = 0;
  for (let at = 1; at < surface.length; at++) if (surface[at] > surface[peak]) peak = at;
  const [column, row] = [peak % N, Math.floor(peak / N)];
  /** @type {(dx: number, dy: number) => number} */
  const beside = (dx, dy) => surface[((row + dy + N) % N) * N + ((column + dx + N) % N)];
  /** @type {(before: number, after: number) => number} */
  const fraction = (before, after) => (after - before) / (2 * (2 * surface[peak] - before - after)) || 0;
  // The correlation wraps around, so its peak stands for four shifts.
  const shifts = [column, column - N].flatMap((x) => [row, row - N].map((y) => ({ x, y })));
  const [best] = shifts
    .map((shift) => ({ ...shift, likeness: likeness(earlier, later, shift) }))
    .sort((a, b) => b.likeness - a.likeness);
  if (best.likeness < LEAST_LIKENESS) return null;
  return {
    x: (best.x + fraction(beside(-1, 0), beside(1, 0))) / N,
    y: (best.y + fraction(beside(0, -1), beside(0, 1))) / N,
  };
}

/**
 * The share of a pattern that none of the others shows. Each has the offset of `pattern` from it.
 * @type {(pattern: Int8Array, others: {pattern: Int8Array, shift: Point}[]) => number}
 */
export function newShare(pattern, others) {
  const unseen = pattern.slice();
  for (const other of others) {
    const [dx, dy] = [Math.round(other.shift.x * N), Math.round(other.shift.y * N)];
    for (let y = Math.max(0, -dy); y < Math.min(N, N - dy); y++) {
      for (let x = Math.max(0, -dx); x < Math.min(N, N - dx); x++) {
        if (other.pattern[(y + dy) * N + x + dx]) unseen[y * N + x] = 0;
      }
    }
  }
  return litCount(unseen) / litCount(pattern);
}

/** @param {Int8Array} pattern */
function litCount(pattern) {
  let count = 0;
  for (let at = 0; at < pattern.length; at++) if (pattern[at]) count++;
  return count;
}

/**
 * The normalised correlation of the part that both show.
 * @type {(earlier: Int8Array, later: Int8Array, shift: Point) => number}
 */
function likeness(earlier, later, { x: dx, y: dy }) {
  let [both, first, second, shared] = [0, 0, 0, 0];
  for (let y = Math.max(0, -dy); y < Math.min(N, N - dy); y++) {
    for (let x = Math.max(0, -dx); x < Math.min(N, N - dx); x++) {
      const a = earlier[(y + dy) * N + x + dx];
      const b = later[y * N + x];
      if (!a || !b) continue;
      both += a * b;
      first += a * a;
      second += b * b;
      shared++;
    }
  }
  return shared < LEAST_SHARED * litCount(later) ? 0 : both / Math.sqrt(first * second);
}

/**
 * Both patterns go through one transform, as its real and imaginary parts.
 * @type {(earlier: Int8Array, later: Int8Array) => Float32Array}
 */
function correlate(earlier, later) {
  real.set(earlier);
  imaginary.set(later);
  transform(real, imaginary);
  for (let y = 0; y < N; y++) {
    for (let x = 0; x < N; x++) {
      const at = y * N + x;
      const mirror = ((N - y) % N) * N + ((N - x) % N);
      const aReal = real[at] + real[mirror];
      const aImaginary = imaginary[at] - imaginary[mirror];
      const bReal = imaginary[at] + imaginary[mirror];
      const bImaginary = real[mirror] - real[at];
      // Conjugated, so that the forward transform undoes it.
      productReal[at] = aReal * bReal + aImaginary * bImaginary;
      productImaginary[at] = aReal * bImaginary - aImaginary * bReal;
    }
  }
  transform(productReal, productImaginary);
  return productReal;
}

/**
 * The two-dimensional fast Fourier transform, in place.
 * @type {(re: Float32Array, im: Float32Array) => void}
 */
function transform(re, im) {
  for (let line = 0; line < N; line++) transformLine(re, im, line * N, 1);
  for (let line = 0; line < N; line++) transformLine(re, im, line, N);
}

const [lineReal, lineImaginary] = [new Float32Array(N), new Float32Array(N)];

/** @type {(re: Float32Array, im: Float32Array, start: number, stride: number) => void} */
function transformLine(re, im, start, stride) {
  for (let k = 0; k < N; k++) {
    lineReal[REVERSED[k]] = re[start + k * stride];
    lineImaginary[REVERSED[k]] = im[start + k * stride];
  }
  for (let half = 1; half < N; half *= 2) {
    const step = N / (2 * half);
    for (let k = 0; k < half; k++) {
      const cos = TURNS[k * step];
      const sin = TURNS[k * step + N / 4];
      for (let a = k, b = k + half; b < N; a += 2 * half, b += 2 * half) {
        const turnedReal = lineReal[b] * cos - lineImaginary[b] * sin;
        const turnedImaginary = lineReal[b] * sin + lineImaginary[b] * cos;
        lineReal[b] = lineReal[a] - turnedReal;
        lineImaginary[b] = lineImaginary[a] - turnedImaginary;
        lineReal[a] += turnedReal;
        lineImaginary[a] += turnedImaginary;
      }
    }
  }
  for (let k = 0; k < N; k++) {
    re[start + k * stride] = lineReal[k];
    im[start + k * stride] = lineImaginary[k];
  }
}
