// A large slide comes page by page. Each tile carries a guess: tap the wrong ones, then confirm.

/** @import { Cell } from "../client/types" */

import { groupOf, groups, store } from "../client/store.js";
import { bestCut } from "./guessing.js";

/** @type {Map<string, boolean | null>} Kept, so that no guess changes under the reviewer's hand. */
const guesses = new Map();
/** @type {Set<string>} Cells tapped on this page, which a second tap turns back. */
export const tapped = new Set();

/** Not in a second look, where a tap to look closer must not make a clear slide positive. */
export const hasPages = () => store.review.paged && !store.review.second_look;

/** Whether a page is waiting. Otherwise the gallery works as on a small slide. */
export const isOnPage = () => !store.locked && hasPages() && groups().all.some((cell) => cell.open);

/** @param {Cell} cell */
export const isWhiteCell = (cell) => groupOf(cell.ref) === "counted";

/**
 * Whether an open cell is taken for what the model called it, unless the reviewer taps it.
 * Null is no guess: the tile only asks.
 * @param {Cell} cell
 * @param {boolean} mayAccept No suspect gets a guess until three are confirmed one by one.
 */
export function guessOf(cell, mayAccept) {
  if (isWhiteCell(cell)) return cell.name === "white_cell";
  if (cell.source !== "model") return mayAccept ? cell.name === "infected" : null;
  if (!guesses.has(cell.ref)) {
    const judged = groups().suspect.filter((each) => each.source !== "model" && each.field.film === cell.field.film);
    const cut = bestCut(judged.map(({ p, name }) => ({ score: p ?? 1, isParasite: name === "infected" })));
    guesses.set(cell.ref, mayAccept ? (cell.p ?? 0) >= cut : null);
  }
  return mayAccept ? (guesses.get(cell.ref) ?? null) : null;
}
