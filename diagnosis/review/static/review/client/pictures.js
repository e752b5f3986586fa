// Loading photos, and drawing a cell from its tile or from its photo.

/** @import { Cell, Field } from "./types" */
/** @typedef {[ImageBitmap, number, number, number, number]} Crop The first arguments of drawImage. */

import { contextOf } from "../../diagnosis/dom.js";
import { limits, urlOf } from "./setup.js";
import { loadTile } from "./tiles.js";

// A phone photo takes 60 MB once decoded.
const PHOTOS_KEPT = 2;
const PREVIEWS_KEPT = 20;
// The marks round a thick film's cell stand this many of the tile's pixels off its box.
const MARK_GAP = 8;
const MARK_LENGTH = 12;
/** @type {Map<string, Promise<ImageBitmap>>} */
const photos = new Map();
/** @type {Map<string, Promise<ImageBitmap>>} */
const previews = new Map();
/** @type {Set<Promise<ImageBitmap>>} */
const tilesUnderWay = new Set();

/** @param {Field} field */
export const loadPhoto = (field) => load(urlOf("photo", field.id), photos, PHOTOS_KEPT);
/** @param {Field} field */
export const loadPreview = (field) => load(urlOf("preview", field.id), previews, PREVIEWS_KEPT);
/** Resolves once the tiles and previews that are on their way have come or failed. */
export const smallPicturesSettled = () => Promise.allSettled([...tilesUnderWay, ...previews.values()]);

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
  const response = await fetch(url, { headers: { "HX-Request": "true" } });
  if (!response.ok) throw new Error(`${response.status} for ${url}`);
  return response.blob();
}

/**
 * The square of the photo that a cell's picture shows, as [x, y, side]. The server cuts the same.
 * @param {Cell} cell
 */
export function squareAround({ box: [x0, y0, x1, y1], field }) {
  const side = Math.max(x1 - x0, y1 - y0, field.white_cell_width) * limits.tileContext;
  return [(x0 + x1 - side) / 2, (y0 + y1 - side) / 2, side];
}

/**
 * @param {Cell} cell
 * @returns {Promise<Crop>}
 */
export async function cropOf(cell) {
  if (cell.tile !== null) {
    const loading = loadTile(cell).then((blob) => createImageBitmap(blob));
    tilesUnderWay.add(loading);
    const tile = await loading.finally(() => tilesUnderWay.delete(loading));
    return [tile, 0, 0, tile.width, tile.height];
  }
  const photo = await loadPhoto(cell.field);
  const [x, y, side] = squareAround(cell).map((value) => (value * photo.width) / cell.field.width);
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
  if (cell.field.white_cell_width) markCorners(context, cell);
}

/**
 * A thick film's tile may show several objects, so mark the one that it asks about.
 * @type {(context: CanvasRenderingContext2D, cell: Cell) => void}
 */
function markCorners(context, cell) {
  const [x0, y0, x1, y1] = cell.box;
  const middle = limits.tileSide / 2;
  const reach = (middle * Math.max(x1 - x0, y1 - y0)) / squareAround(cell)[2] + MARK_GAP;
  context.beginPath();
  for (const [dx, dy] of [[-1, -1], [1, -1], [1, 1], [-1, 1]]) {
    const [x, y] = [middle + dx * reach, middle + dy * reach];
    context.moveTo(x - dx * MARK_LENGTH, y);
    context.lineTo(x, y);
    context.lineTo(x, y - dy * MARK_LENGTH);
  }
  Object.assign(context, { strokeStyle: "rgb(23 18 31 / 45%)", lineWidth: 4 });
  context.stroke();
  Object.assign(context, { strokeStyle: "#fff", lineWidth: 2 });
  context.stroke();
}
