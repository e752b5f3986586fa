// Where the reviewer is: the chosen cell, the selection, and the field on show.

import { announce, cellAt, groups, isCounted, store } from "./store.js";

export const cursor = {
  ref: null,
  fieldId: null,
  selection: new Set(),
  // Taps add to the selection, for want of a Ctrl key.
  selecting: false,
  // Goes up when gallery and field should scroll to the chosen cell.
  visits: 0,
};

export function chosenCell() {
  const cell = cursor.ref && cellAt(cursor.ref);
  return cell && isCounted(cell.field) ? cell : null;
}

export function shownField() {
  return store.fields.get(cursor.fieldId) ?? store.fields.values().next().value ?? null;
}

// What a label applies to.
export function targets() {
  if (!cursor.selection.size) return [chosenCell()].filter(Boolean);
  return [...cursor.selection].map(cellAt).filter((cell) => cell && isCounted(cell.field));
}

export function choose(cell, { visit = true, keepSelection = false } = {}) {
  if (!keepSelection) cursor.selection.clear();
  cursor.ref = cell?.ref ?? null;
  if (cell) cursor.fieldId = cell.field.id;
  if (visit) cursor.visits += 1;
  announce();
}

export function showField(field) {
  cursor.fieldId = field.id;
  choose(null);
}

export function toggle(cell) {
  if (!cursor.selection.delete(cell.ref)) cursor.selection.add(cell.ref);
  choose(cell, { keepSelection: true });
}

export function extendTo(cell) {
  const { all } = groups();
  const ends = [all.indexOf(chosenCell()), all.indexOf(cell)].filter((place) => place >= 0);
  const run = all.slice(Math.min(...ends), Math.max(...ends) + 1);
  for (const each of run) cursor.selection.add(each.ref);
  choose(cell, { keepSelection: true });
}

// The next cell to decide after `ref`. With none left, the one that follows it.
export function advanceFrom(ref) {
  const { all, doubtful } = groups();
  const place = all.findIndex((cell) => cell.ref === ref);
  const later = all.slice(place + 1);
  const following = later[0]?.source === "model" ? later[0] : null;
  const open = later.find((cell) => cell.open) ?? all.find((cell) => cell.open);
  const start = place < 0 || all[place].suspect ? doubtful[0] : null;
  choose(open ?? following ?? start ?? all[place] ?? all[0]);
}
