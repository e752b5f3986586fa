// Turning a grey map into colour or into an outline, and laying it over a cell.

import { squareAround } from "../review/client/pictures.js";
import { blobOf } from "../review/client/tiles.js";
import { contextOf, element } from "../diagnosis/dom.js";

/** @typedef {(level: number) => number[]} Scale From a level between 0 and 1 to red, green, blue and alpha. */

/** @type {Scale} No Giemsa stain is green or yellow. */
export const HEAT = (level) => [255 * level ** 2, 170 + 75 * level, 70 - 70 * level, 420 * level];
/** @type {Scale} */
export const AGREEMENT = (level) => [0, 230, 110, 255 * level];
/** @type {Scale} */
export const DISAGREEMENT = (level) => [255, 130, 0, 255 * level];

// An outline goes round the places that count at least this share of the strongest.
const STRONG = 0.5;
// These are in pixels of the enlarged map. The gap is about a ring's radius, so the line clears a ring.
const ENLARGED = 192;
const STRIPE = 8;
const OUTLINE_GAP = 24;
const OUTLINE_WIDTH = 3;

/** @type {(base64: string, scale: Scale, reliable: boolean) => Promise<HTMLCanvasElement>} */
export async function colour(base64, scale, reliable) {
  const [image, context] = [await enlarged(base64), blank()];
  for (let at = 0; at < image.data.length; at += 4) image.data.set(scale(image.data[at] / 255), at);
  context.putImageData(image, 0, 0);
  if (!reliable) stripe(context);
  return context.canvas;
}

/**
 * A line round the map's strongest places, which leaves them and a margin unpainted.
 * @type {(base64: string, reliable: boolean) => Promise<HTMLCanvasElement>}
 */
export async function outline(base64, reliable) {
  const [{ data }, context] = [await enlarged(base64), blank()];
  const isStrong = (/** @type {number} */ x, /** @type {number} */ y) => data[4 * (y * ENLARGED + x)] >= 255 * STRONG;
  // A wide pen goes along each row's strong places, and a narrower one then rubs out the inside.
  for (let y = 0; y < ENLARGED; y += 2) {
    for (let x = 0; x < ENLARGED; x += 1) {
      if (!isStrong(x, y)) continue;
      context.moveTo(x, y);
      while (x < ENLARGED && isStrong(x, y)) x += 1;
      context.lineTo(x, y);
    }
  }
  Object.assign(context, { strokeStyle: "#00c83c", lineCap: "round", lineWidth: 2 * (OUTLINE_GAP + OUTLINE_WIDTH) });
  context.stroke();
  Object.assign(context, { globalCompositeOperation: "destination-out", lineWidth: 2 * OUTLINE_GAP });
  context.stroke();
  if (!reliable) stripe(context);
  return context.canvas;
}

function blank() {
  return contextOf(element("canvas", { width: ENLARGED, height: ENLARGED }), { willReadFrequently: true });
}

/** @param {string} base64 A grey PNG. */
async function enlarged(base64) {
  const context = blank();
  context.drawImage(await createImageBitmap(blobOf(base64)), 0, 0, ENLARGED, ENLARGED);
  return context.getImageData(0, 0, ENLARGED, ENLARGED);
}

/**
 * An unreliable map is striped, so that it cannot pass for a good one wherever it is shown.
 * @param {CanvasRenderingContext2D} context
 */
function stripe(context) {
  for (let y = 0; y < ENLARGED; y += 1) {
    for (let x = -(y % STRIPE); x < ENLARGED; x += STRIPE) context.clearRect(x, y, STRIPE / 2, 1);
  }
}

/**
 * `canvas` lies over the cell's picture, and `square` is the map's place in the photo.
 * @type {(canvas: HTMLCanvasElement, cell: import("../review/client/types").Cell, picture?: HTMLCanvasElement, square?: number[]) => void}
 */
export function layOver(canvas, cell, picture, square) {
  const context = contextOf(canvas);
  context.clearRect(0, 0, canvas.width, canvas.height);
  if (!picture || !square) return;
  const [left, top, side] = squareAround(cell);
  const [x0, y0, x1, y1] = square;
  const [x, y, width, height] = [x0 - left, y0 - top, x1 - x0, y1 - y0].map((n) => (n * canvas.width) / side);
  context.drawImage(picture, x, y, width, height);
}
