// Turning a grey map into colour, and laying it over a cell.

import { squareAround } from "../review/client/pictures.js";
import { contextOf, element } from "../diagnosis/dom.js";

/** @typedef {(level: number) => number[]} Scale From a level between 0 and 1 to red, green, blue and alpha. */

/** @type {Scale} No Giemsa stain is green or yellow. */
export const HEAT = (level) => [255 * level ** 2, 170 + 75 * level, 70 - 70 * level, 420 * level];
/** @type {Scale} */
export const AGREEMENT = (level) => [0, 230, 110, 255 * level];
/** @type {Scale} */
export const DISAGREEMENT = (level) => [255, 130, 0, 255 * level];

const ENLARGED = 192;
const STRIPE = 8;

/**
 * An unreliable map is striped, so that it cannot pass for a good one wherever it is shown.
 * @type {(base64: string, scale: Scale, reliable: boolean) => Promise<HTMLCanvasElement>}
 */
export async function colour(base64, scale, reliable) {
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  const grey = await createImageBitmap(new Blob([bytes]));
  const canvas = element("canvas", { width: ENLARGED, height: ENLARGED });
  const context = contextOf(canvas, { willReadFrequently: true });
  context.drawImage(grey, 0, 0, ENLARGED, ENLARGED);
  const image = context.getImageData(0, 0, ENLARGED, ENLARGED);
  for (let at = 0; at < ENLARGED ** 2; at += 1) {
    const diagonal = (at % ENLARGED) + Math.floor(at / ENLARGED);
    const gap = !reliable && diagonal % STRIPE < STRIPE / 2;
    image.data.set(scale(gap ? 0 : image.data[4 * at] / 255), 4 * at);
  }
  context.putImageData(image, 0, 0);
  return canvas;
}

/**
 * `canvas` lies over the cell's picture, and `square` is the map's place in the photo.
 * @type {(canvas: HTMLCanvasElement, cell: {box: number[]}, picture?: HTMLCanvasElement, square?: number[]) => void}
 */
export function layOver(canvas, cell, picture, square) {
  const context = contextOf(canvas);
  context.clearRect(0, 0, canvas.width, canvas.height);
  if (!picture || !square) return;
  const [left, top, side] = squareAround(cell.box);
  const [x0, y0, x1, y1] = square;
  const [x, y, width, height] = [x0 - left, y0 - top, x1 - x0, y1 - y0].map((n) => (n * canvas.width) / side);
  context.drawImage(picture, x, y, width, height);
}
