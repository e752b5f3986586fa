// Loading photos and tiles, and cutting a cell out of them.

import { limits } from "./setup.js";

// A phone photo takes 60 MB once decoded.
const PHOTOS_KEPT = 2;
const SMALL_KEPT = 80;
const photos = new Map();
const small = new Map();

export const loadPhoto = (field) => load(field.photo, photos, PHOTOS_KEPT);
export const loadSmall = (url) => load(url, small, SMALL_KEPT);

function load(url, kept, limit) {
  const loading = kept.get(url) ?? decode(url);
  kept.delete(url);
  kept.set(url, loading);
  if (kept.size > limit) kept.delete(kept.keys().next().value);
  loading.catch(() => kept.delete(url));
  return loading;
}

async function decode(url) {
  const response = await fetch(url, { headers: { "HX-Request": "true" } });
  if (!response.ok) throw new Error(`${response.status} for ${url}`);
  return createImageBitmap(await response.blob());
}

// The square of the photo that a cell's picture shows, as [x, y, side].
export function squareAround([x0, y0, x1, y1]) {
  const side = Math.max(x1 - x0, y1 - y0) * limits.tileContext;
  return [(x0 + x1 - side) / 2, (y0 + y1 - side) / 2, side];
}

export function isTiled(cell) {
  return !cell.moved && cell.field.tiled.includes(Number(cell.key));
}

// The first five arguments of drawImage for a cell's picture.
export async function cropOf(cell) {
  const { field } = cell;
  if (isTiled(cell)) {
    const { tileColumns, tileSide } = limits;
    const place = field.tiled.indexOf(Number(cell.key));
    const [row, column] = [Math.floor(place / tileColumns), place % tileColumns];
    return [await loadSmall(field.tiles), column * tileSide, row * tileSide, tileSide, tileSide];
  }
  const photo = await loadPhoto(field);
  const [x, y, side] = squareAround(cell.box).map((value) => (value * photo.width) / field.width);
  return [photo, x, y, side, side];
}
