// Changing a film's count, and taking changes back.

/** @import { Count, FilmName } from "../../review/client/types" */

import { FILMS } from "../../review/client/counting.js";
import { countStep, same } from "../../review/client/merge.js";
import { submitSoon } from "../../review/client/outbox.js";
import { setup } from "../../review/client/setup.js";
import { countOf } from "../../review/client/store.js";

const KEY = "smearlab-tally-undo";
const STEPS_KEPT = 200;

/** @type {{reading: number, film: FilmName, before: Count, after: Count}[]} */
let history = [];
try {
  history = JSON.parse(sessionStorage.getItem(KEY) ?? "[]");
} catch {
  // Without storage, Undo goes back only to when the page was loaded.
}

/** @type {(film: FilmName, after: Count) => void} */
export function setCount(film, after) {
  const before = countOf(film);
  if (same(before, after)) return;
  history = [...history.slice(-STEPS_KEPT), { reading: setup.reading, film, before, after }];
  save(film, after);
}

/**
 * The film's latest step, unless its count has since been changed elsewhere.
 * @param {FilmName} film
 */
export function undoable(film) {
  const last = history.findLast((step) => step.reading === setup.reading && step.film === film);
  return last && same(last.after, countOf(film)) ? last : null;
}

/** @param {FilmName} film */
export function undoCount(film) {
  const last = undoable(film);
  if (!last) return;
  history = history.filter((step) => step !== last);
  save(film, last.before);
}

/** @type {(film: FilmName, count: Count) => void} */
function save(film, count) {
  submitSoon(countStep(FILMS[film].answer, count));
  try {
    sessionStorage.setItem(KEY, JSON.stringify(history));
  } catch {
    // The outbox has said that this browser keeps nothing.
  }
}
