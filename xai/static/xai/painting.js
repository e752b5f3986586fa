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
/** @type {Scale} The places that count at least half as much as the strongest. */
const STRONGEST = (level) => [0, 200, 60, level >= 0.5 ? 255 : 0];

// These are in pixels of the enlarged map.
const ENLARGED = 192;
const STRIPE = 8;
const OUTLINE_GAP = 6;
const OUTLINE_WIDTH = 3;

/** @type {(base64: string, scale: Scale, reliable: boolean) => Promise<HTMLCanvasElement>} */
export async function colour(base64, scale, reliable) {
  const context = blank();
  context.drawImage(await createImageBitmap(blobOf(base64)), 0, 0, ENLARGED, ENLARGED);
  const image = context.getImageData(0, 0, ENLARGED, ENLARGED);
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
  const [strongest, context] = [await colour(base64, STRONGEST, true), blank()];
  drawGrown(context, strongest, OUTLINE_GAP + OUTLINE_WIDTH);
  context.globalCompositeOperation = "destination-out";
  drawGrown(context, strongest, OUTLINE_GAP);
  if (!reliable) stripe(context);
  return context.canvas;
}

function blank() {
  return contextOf(element("canvas", { width: ENLARGED, height: ENLARGED }), { willReadFrequently: true });
}

/** @type {(context: CanvasRenderingContext2D, shape: HTMLCanvasElement, by: number) => void} */
function drawGrown(context, shape, by) {
  context.drawImage(shape, 0, 0);
  for (let step = 0; step < 16; step += 1) {
    const angle = (step * Math.PI) / 8;
    context.drawImage(shape, by * Math.cos(angle), by * Math.sin(angle));
  }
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
