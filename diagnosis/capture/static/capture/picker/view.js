// What one frame shows: its pattern of cells, for tracking, and how sharp it is.

/** A frame is judged by its middle square, as this many grey pixels a side. */
export const SIDE = 512;
/** The side of its pattern. */
export const PATTERN = 128;

const STEP = SIDE / PATTERN;
const DARK = 24;
// Outside an eyepiece's disc, a pixel has less than this share of the disc's brightness.
const UNLIT = 0.3;
const RIM = 6;
// Bare glass, with some dust and sensor noise, has less contrast than this.
const BLANK = 0.009;
// A film's steps go on growing with distance, by at least this share of the grain's. Grain's do not.
const LEAST_STRUCTURE = 0.06;
// Across, down and the two diagonals. Each pair is at a right angle.
const DIRECTIONS = [1, SIDE, SIDE + 1, SIDE - 1];
const COARSE = 6;
// What the ratio of fine to coarse edges comes to in a picture with no detail at all.
const NO_FOCUS = (2 ** 2 - 1) / (COARSE ** 2 - 1);

/**
 * @typedef {object} View
 * @property {Int8Array} pattern Local contrast, whatever the lamp does. It is 0 just where unlit.
 * @property {number} detail The strength of fine edges. It ranks views of one place.
 * @property {number} focus Fine edges as a share of coarse ones. It depends less on the place.
 * @property {number} evenness Near 1, unless movement has smeared the edges in one direction.
 */

/**
 * @param {Uint8Array} grey
 * @returns {View | null} Null if it is dark or blank, or shows only grain.
 */
export function describe(grey) {
  const small = shrink(grey);
  const brightness = quantile(small.filter((_, at) => at % 7 === 0), 0.9);
  if (brightness < DARK) return null;
  const lit = litArea(small, UNLIT * brightness);
  const near = boxBlur(small, 1);
  const contrast = boxBlur(small, 5).map((mean, at) => ((small[at] + near[at]) / 2 - mean) / (mean + 1));
  const sample = contrast.filter((_, at) => at % 7 === 0 && lit[at]).map(Math.abs);
  const strength = sample.length < 100 ? 0 : quantile(sample, 0.85);
  if (strength < BLANK) return null;
  const { structure, ...edges } = sharpness(grey, lit, brightness);
  // With no slide and no oil the view dims, and the camera's grain can have a film's contrast.
  if (structure < LEAST_STRUCTURE) return null;
  const pattern = new Int8Array(small.length);
  for (let at = 0; at < pattern.length; at++) {
    // Levelled off, so that one white cell laid on another cannot make two fields match.
    if (lit[at]) pattern[at] = Math.round((126 * contrast[at]) / (Math.abs(contrast[at]) + strength)) || 1;
  }
  return { pattern, ...edges };
}

/** @type {(values: Float32Array, share: number) => number} */
const quantile = (values, share) => values.sort()[Math.floor(share * (values.length - 1))];

/** @param {Uint8Array} grey */
function shrink(grey) {
  const small = new Float32Array(PATTERN * PATTERN);
  for (let y = 0; y < SIDE; y++) {
    const row = Math.floor(y / STEP) * PATTERN;
    for (let x = 0, at = y * SIDE; x < PATTERN; x++, at += STEP) {
      small[row + x] += (grey[at] + grey[at + 1] + grey[at + 2] + grey[at + 3]) / STEP ** 2;
    }
  }
  return small;
}

/** @type {(values: Float32Array, radius: number) => Float32Array} */
const boxBlur = (values, radius) => blurRowsAndTurn(blurRowsAndTurn(values, radius), radius);

/** @type {(values: Float32Array, radius: number) => Float32Array} */
function blurRowsAndTurn(values, radius) {
  const turned = new Float32Array(values.length);
  const sums = new Float64Array(PATTERN + 1);
  for (let y = 0; y < PATTERN; y++) {
    for (let x = 0; x < PATTERN; x++) sums[x + 1] = sums[x] + values[y * PATTERN + x];
    for (let x = 0; x < PATTERN; x++) {
      const from = Math.max(x - radius, 0);
      const to = Math.min(x + radius + 1, PATTERN);
      turned[x * PATTERN + y] = (sums[to] - sums[from]) / (to - from);
    }
  }
  return turned;
}

/**
 * Leaves out the black around an eyepiece's disc, and its rim, which does not move with the stage.
 * @type {(small: Float32Array, limit: number) => Uint8Array}
 */
function litArea(small, limit) {
  const outside = new Float32Array(small.length);
  for (let row = 0; row < small.length; row += PATTERN) {
    const end = row + PATTERN - 1;
    for (let at = row; at <= end && small[at] < limit; at++) outside[at] = 1;
    for (let at = end; at >= row && small[at] < limit; at--) outside[at] = 1;
  }
  return new Uint8Array(boxBlur(outside, RIM).map((share) => Number(share < 0.01)));
}

/**
 * Compares the mean squared steps between pixels that lie 1, 2 and 6 apart. Sensor noise adds the
 * same to each, so it drops out of their differences.
 * @type {(grey: Uint8Array, lit: Uint8Array, brightness: number) => Omit<View, "pattern"> & {structure: number}}
 */
function sharpness(grey, lit, brightness) {
  const energies = DIRECTIONS.map((step) => {
    let fine = 0;
    let coarse = 0;
    let grain = 0;
    let count = 0;
    for (let y = COARSE; y < SIDE - COARSE; y += 3) {
      const row = Math.floor(y / STEP) * PATTERN;
      for (let x = COARSE; x < SIDE - COARSE; x += 2) {
        if (!lit[row + Math.floor(x / STEP)]) continue;
        const at = y * SIDE + x;
        const noise = (grey[at + step] - grey[at]) ** 2;
        fine += (grey[at + 2 * step] - grey[at]) ** 2 - noise;
        coarse += (grey[at + COARSE * step] - grey[at]) ** 2 - noise;
        grain += noise;
        count++;
      }
    }
    const scale = Math.max(count, 1) * brightness ** 2;
    return { fine: Math.max(fine, 1) / scale, coarse: Math.max(coarse, 1) / scale, grain: grain / scale };
  });
  const [across, down, falling, rising] = energies;
  /** @type {(a: {fine: number}, b: {fine: number}) => number} */
  const ratio = (a, b) => Math.min(a.fine / b.fine, b.fine / a.fine);
  const coarse = across.coarse + down.coarse;
  const fine = across.fine + down.fine;
  const focus = fine / coarse - NO_FOCUS;
  return {
    detail: focus * coarse,
    focus,
    evenness: Math.min(ratio(across, down), ratio(falling, rising)),
    structure: (coarse - fine) / (across.grain + down.grain),
  };
}
