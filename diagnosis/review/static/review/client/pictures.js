// Loading photos and sheets of tiles, and cutting a cell out of them.

/** @import { Box, Cell, Field } from "./types" */
/** @typedef {[ImageBitmap, number, number, number, number]} Crop The first arguments of drawImage. */

import { contextOf } from "../../diagnosis/dom.js";
import { limits, urlOf } from "./setup.js";

// A phone photo takes 60 MB once decoded.
const PHOTOS_KEPT = 2;
const SMALL_KEPT = 80;
const SHEETS_PREFETCHED = 200;
/** @type {Map<string, Promise<ImageBitmap>>} */
const photos = new Map();
/** @type {Map<string, Promise<ImageBitmap>>} */
const small = new Map();
/** @type {Map<string, Blob>} */
const prefetched = new Map();

/** @param {Field} field The film makes a new address of it, once the field is analysed again. */
const tilesUrl = (field) => `${urlOf("tiles", field.id)}?${field.film}`;
/** @param {Field} field */
export const loadPhoto = (field) => load(urlOf("photo", field.id), photos, PHOTOS_KEPT);
/** @param {Field} field */
export const loadPreview = (field) => load(urlOf("preview", field.id), small, SMALL_KEPT);
/** Resolves once the tiles and previews that are on their way have come or failed. */
export const smallPicturesSettled = () => Promise.allSettled(small.values());

/**
 * Fetch these cells' tiles without decoding them, so that the gallery works if the connection drops.
 * @param {Cell[]} cells
 */
export async function prefetchTiles(cells) {
  const fields = new Set(cells.filter((cell) => cell.tile !== null).map((cell) => cell.field));
  for (const url of [...fields].slice(0, SHEETS_PREFETCHED).map(tilesUrl)) {
    await download(url).then((blob) => prefetched.set(url, blob), () => {});
  }
}

/** @type {(url: string, kept: Map<string, Promise<ImageBitmap>>, limit: number) => Promise<ImageBitmap>} */
function load(url, kept, limit) {
  const loading = kept.get(url) ?? download(url).then((blob) => createImageBitmap(blob));
  kept.delete(url);
  kept.set(url, loading);
  if (kept.size > limit) kept.delete([...kept.keys()][0]);
  loading.catch(() => kept.delete(url));
  return loading;
}

/** @param {string} url */
async function download(url) {
  const ready = prefetched.get(url);
  if (ready) return ready;
  const response = await fetch(url, { headers: { "HX-Request": "true" } });
  if (!response.ok) throw new Error(`${response.status} for ${url}`);
  return response.blob();
}

/**
 * The square of the photo that a cell's picture shows, as [x, y, side].
 * @param {Box} box
 */
export function squareAround([x0, y0, x1, y1]) {
  const side = Math.max(x1 - x0, y1 - y0) * limits.tileContext;
  return [(x0 + x1 - side) / 2, (y0 + y1 - side) / 2, side];
}

/**
 * @param {Cell} cell
 * @returns {Promise<Crop>}
 */
export async function cropOf({ field, tile, box }) {
  if (tile !== null) {
    const { tileColumns, tileSide } = limits;
    const [row, column] = [Math.floor(tile / tileColumns), tile % tileColumns];
    const sheet = await load(tilesUrl(field), small, SMALL_KEPT);
    return [sheet, column * tileSide, row * tileSide, tileSide, tileSide];
  }
  const photo = await loadPhoto(field);
  const [x, y, side] = squareAround(box).map((value) => (value * photo.width) / field.width);
  return [photo, x, y, side, side];
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Cell} cell
 */
export async function drawCell(canvas, cell) {
  const { box } = cell;
  const crop = await cropOf(cell);
  if (cell.box.join() !== box.join()) return; // It has moved, and is being drawn again.
  canvas.width = canvas.height = limits.tileSide;
  const context = contextOf(canvas);
  context.imageSmoothingQuality = "high";
  context.drawImage(...crop, 0, 0, limits.tileSide, limits.tileSide);
}
