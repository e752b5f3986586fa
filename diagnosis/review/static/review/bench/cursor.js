// Where the reviewer is: the chosen cell, the selection, and the field on show.

/** @import { Cell, Field } from "../client/types" */

import { announce, cellAt, cellsAt, groups, isCounted, store } from "../client/store.js";

export const cursor = {
  /** @type {string | null} */
  ref: null,
  fieldId: 0,
  /** @type {Set<string>} */
  selection: new Set(),
  // Taps add to the selection, for want of a Ctrl key.
  selecting: false,
  // Goes up when gallery and field should scroll to the chosen cell.
  visits: 0,
};

export function chosenCell() {
  const cell = cellAt(cursor.ref);
  return cell && isCounted(cell.field) ? cell : null;
}

/** @returns {Field | null} */
export function shownField() {
  return store.fields.get(cursor.fieldId) ?? store.fields.values().next().value ?? null;
}

/** @param {Cell | null | undefined} cell Gives -1 for one that is not in the gallery. */
export const placeInGallery = (cell) => (cell ? groups().all.indexOf(cell) : -1);

/** The cells that a label applies to. */
export function targets() {
  return cellsAt(cursor.selection.size ? cursor.selection : [cursor.ref]).filter((cell) => isCounted(cell.field));
}

/** @param {Cell | null | undefined} cell */
export function choose(cell, { visit = true, keepSelection = false } = {}) {
  if (!keepSelection) cursor.selection.clear();
  cursor.ref = cell?.ref ?? null;
  if (cell) cursor.fieldId = cell.field.id;
  if (visit) cursor.visits += 1;
  announce();
}

/** @param {Field} field */
export function showField(field) {
  cursor.fieldId = field.id;
  choose(null);
}

/** @param {Cell} cell */
export function toggle(cell) {
  if (!cursor.selection.delete(cell.ref)) cursor.selection.add(cell.ref);
  choose(cell, { keepSelection: true });
}

/** @param {Cell} cell */
export function extendTo(cell) {
  const { all } = groups();
  const ends = [chosenCell(), cell].map(placeInGallery).filter((place) => place >= 0);
  const run = all.slice(Math.min(...ends), Math.max(...ends) + 1);
  for (const each of run) cursor.selection.add(each.ref);
  choose(cell, { keepSelection: true });
}

/**
 * Choose the next suspect to decide after `ref`, or else the next cell that has no label.
 * @param {string | null} ref
 */
export function advanceFrom(ref) {
  const { all } = groups();
  const place = placeInGallery(cellAt(ref));
  /** @param {(cell: Cell) => boolean} test */
  const next = (test) => all.find((cell, index) => index > place && test(cell));
  const open = next((cell) => cell.open) ?? all.find((cell) => cell.open);
  choose(open ?? next((cell) => cell.source === "model" && !cell.suspect) ?? all[place] ?? chosenCell() ?? all[0]);
}
