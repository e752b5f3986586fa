// Fetching the cells' stored tiles. All that are asked for at one time come in one call.

/** @import { Cell } from "./types" */

import { call } from "../../diagnosis/server.js";
import { limits, urls } from "./setup.js";

// A tile takes about 12 kB until it is decoded.
const KEPT = 2000;
const PREFETCHED = 300;
/** @type {Map<string, Promise<Blob>>} */
const tiles = new Map();
/** @type {{refs: string[], answer: Promise<Record<string, string>>} | null} The call that is not sent yet. */
let batch = null;

/** @param {Cell} cell */
export function loadTile({ ref, field }) {
  // A photo that is analysed as the other film has other cells under the same keys.
  const key = `${ref} ${field.film}`;
  const loading = tiles.get(key) ?? fetchSoon(ref);
  tiles.delete(key);
  tiles.set(key, loading);
  if (tiles.size > KEPT) tiles.delete([...tiles.keys()][0]);
  loading.catch(() => tiles.delete(key));
  return loading;
}

/**
 * Fetch the first of these cells' tiles, so that the gallery works if the connection drops.
 * @param {Cell[]} cells
 */
export async function prefetchTiles(cells) {
  const tiled = cells.filter((cell) => cell.tile !== null).slice(0, PREFETCHED);
  while (tiled.length) await Promise.allSettled(tiled.splice(0, limits.tilesAtOnce).map(loadTile));
}

/** @param {string} ref */
async function fetchSoon(ref) {
  if (!batch || batch.refs.length >= limits.tilesAtOnce) {
    /** @type {string[]} */
    const refs = [];
    const answer = Promise.resolve().then(async () => {
      batch = null;
      return (await call(`${urls.tiles}?cells=${refs.join()}`)).body;
    });
    batch = { refs, answer };
  }
  batch.refs.push(ref);
  const base64 = (await batch.answer)[ref];
  if (!base64) throw new Error(`No tile for ${ref}`);
  return blobOf(base64);
}

/** @param {string} base64 */
export function blobOf(base64) {
  const letters = atob(base64);
  const bytes = new Uint8Array(letters.length);
  // Many times quicker than `Uint8Array.from` with a function.
  for (let at = 0; at < letters.length; at += 1) bytes[at] = letters.charCodeAt(at);
  return new Blob([bytes]);
}
