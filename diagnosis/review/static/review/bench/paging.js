// A large slide comes page by page. Each tile carries a guess: tap the wrong ones, then confirm.

/** @import { Cell } from "../client/types" */

import { groupOf, groups, store } from "../client/store.js";
import { bestCut } from "./guessing.js";

/** @type {Map<string, boolean>} Kept, so that no guess changes under the reviewer's hand. */
const guesses = new Map();
/** @type {Set<string>} Cells tapped on this page, which a second tap turns back. */
export const tapped = new Set();
let onlyAsks = true;
let isMidPage = false;
/** A microscopist proposed a parasite. Its tile shows that answer, so the others need one too. */
let hasProposals = false;

/** Not in a second look, where a tap to look closer must not make a clear slide positive. */
export const hasPages = () => store.review.paged && !store.review.second_look;

/** Whether a page is waiting. Otherwise the gallery works as on a small slide. */
export const isOnPage = () => !store.locked && hasPages() && groups().all.some((cell) => cell.open);

/** @param {Cell} cell */
export const isWhiteCell = (cell) => groupOf(cell.ref) === "counted";

/**
 * Settle, as each page begins, whether its tiles carry guesses. What a tap means must not change within a page.
 * @param {boolean} mayAccept The model's guesses wait until three parasites are confirmed one by one.
 */
export function followPage(mayAccept) {
  const open = groups().all.filter((cell) => cell.open);
  hasProposals ||= open.some((cell) => cell.source !== "model" && cell.name === "infected");
  if (!mayAccept && !hasProposals) onlyAsks = true;
  else if (!isMidPage) onlyAsks = false;
  isMidPage = open.length > 0;
}

/**
 * Whether an open cell is taken for what the model called it, unless the reviewer taps it.
 * Null is no guess: the tile only asks.
 * @param {Cell} cell
 */
export function guessOf(cell) {
  if (isWhiteCell(cell)) return cell.name === "white_cell";
  if (onlyAsks) return null;
  if (cell.source !== "model") return cell.name === "infected";
  if (!guesses.has(cell.ref)) {
    const judged = groups().suspect.filter((each) => each.source !== "model" && each.field.film === cell.field.film);
    const cut = bestCut(judged.map(({ p, name }) => ({ score: p ?? 1, isParasite: name === "infected" })));
    guesses.set(cell.ref, (cell.p ?? 0) >= cut);
  }
  return Boolean(guesses.get(cell.ref));
}

/** Whether the open tiles show answers that can be confirmed. */
export const hasGuesses = () => isOnPage() && groups().all.some((cell) => cell.open && guessOf(cell) !== null);
