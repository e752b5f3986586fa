// What the reviewer can do to a reading. Each shows at once; the server has the last word.

/** @import { Box, Cell, Field, Mark } from "../client/types" */

import { fill } from "../../diagnosis/dom.js";
import { randomId } from "../client/api.js";
import { advanceFrom, choose, chosenCell, cursor, placeInGallery, showField, targets } from "./cursor.js";
import { guessOf, isOnPage, isWhiteCell, tapped } from "./paging.js";
import { verdictStep } from "../client/merge.js";
import * as outbox from "../client/outbox.js";
import { confirms, limits, names, setup, text } from "../client/setup.js";
import { askAbout, cellAt, cellsAt, cellsOf, countCells, groups, isCounted, markOf, store } from "../client/store.js";
import { toast } from "../client/toast.js";

const SOURCE = confirms ? "reviewer" : "microscopist";

export function mayAcceptMany() {
  return !confirms || countCells((cell) => cell.parasite && cell.singly) >= limits.singles;
}

/** @param {string} name */
export function label(name, stage = "", { advance = true } = {}) {
  const cells = targets();
  const alone = cells.length === 1;
  if (!cells.length) return toast(text.chooseCell, "warning");
  if (!confirms && cells.some((cell) => cell.confirmed)) return toast(text.reviewersLabel, "warning");
  if (name === "infected" && !alone && !cells.every((c) => c.parasite) && !mayAcceptMany()) {
    return toast(text.singlesFirst, "warning");
  }
  const inGallery = placeInGallery(chosenCell()) >= 0;
  const labels = Object.fromEntries(cells.map((cell) => [cell.ref, relabelled(cell, name, stage, alone)]));
  outbox.submit({ action: { type: "label", cells: Object.keys(labels), name, stage }, change: { labels } });
  toast(fill(text.labelled, { label: names[stage || labels[cells[0].ref].name], n: cells.length }));
  cursor.selecting = false;
  if (advance && inGallery) advanceFrom(cursor.ref);
  else choose(chosenCell(), { visit: false });
}

/**
 * A microscopist's "infected" or "unsure" is never dismissed with a page, only on its own.
 * @param {Cell[]} page
 */
export function dismissible(page) {
  return page.filter((cell) => cell.source === "model" || !["infected", "unsure"].includes(cell.name));
}

/** @param {Cell[]} page */
export function acceptable(page) {
  return page.filter((cell) => cell.name === "infected");
}

/** @param {Cell[]} page */
export function dismiss(page) {
  /** @param {Cell} cell */
  const asNamed = (cell) => relabelled(cell, cell.name === "infected" ? "uninfected" : cell.name, "");
  decidePage("dismiss", dismissible(page), asNamed, text.dismissed);
}

/** @param {Cell[]} page */
export function accept(page) {
  if (!mayAcceptMany()) return toast(text.singlesFirst, "warning");
  /** @param {Cell} cell */
  const asInfected = (cell) => relabelled(cell, "infected", cell.stage);
  decidePage("accept", acceptable(page), asInfected, text.accepted);
}

/**
 * On a page, a tap gives a cell the other answer than it shows. False if it is not on the page.
 * @param {Cell} cell
 */
export function flip(cell) {
  if (!isOnPage() || !(cell.open || tapped.has(cell.ref))) return false;
  const [yes, no] = isWhiteCell(cell) ? ["white_cell", "artefact"] : ["infected", "uninfected"];
  const showsYes = cell.open ? guessOf(cell) : cell.name === yes;
  tapped.add(cell.ref);
  choose(cell, { visit: false });
  label(showsYes ? no : yes, "", { advance: false });
  return true;
}

/**
 * Give each cell that was not tapped the answer that its tile shows.
 * @param {Cell[]} page
 */
export function confirmPage(page) {
  const yes = page.filter((cell) => !isWhiteCell(cell) && guessOf(cell));
  const rest = dismissible(page.filter((cell) => !yes.includes(cell) && guessOf(cell) !== null));
  if (yes.length && !mayAcceptMany()) return toast(text.singlesFirst, "warning");
  tapped.clear();
  if (yes.length) accept(yes);
  if (rest.length || !yes.length) dismiss(rest);
  if (yes.length || rest.length) toast(fill(text.pageConfirmed, { n: yes.length + rest.length }));
}

/** The next page of suspects that the result does not need, but that would narrow its estimate. */
export const nextInReserve = () => groups().reserve.filter((cell) => cell.suspect && cell.source === "model").slice(0, limits.page);

export function judgeMore() {
  askAbout(nextInReserve());
  advanceFrom(null);
}

/**
 * Add a missed cell. It starts as no parasite, so that a stray click never makes a slide positive.
 * @param {Field} field
 * @param {number} x
 * @param {number} y
 */
export function add(field, x, y) {
  if (!isCounted(field)) return;
  const half = typicalSide(field) / 2;
  const box = fitBox(field, [x - half, y - half, x + half, y + half]);
  const ref = `${field.id}:a${randomId()}`;
  const added = { name: nameIn(field, "uninfected"), stage: "", box, source: SOURCE, singly: false, how: "single" };
  const action = { type: "add", cell: ref, box, name: added.name };
  outbox.submit({ action, change: { labels: { [ref]: added } } });
  choose(cellAt(ref), { visit: false });
  toast(fill(text.added, { label: names[added.name] }));
}

/**
 * @param {Cell} cell
 * @param {Box} box
 */
export function setBox(cell, box) {
  if (box.join() === cell.box.join()) return;
  const labels = { [cell.ref]: { .../** @type {Mark} */ (markOf(cell)), box } };
  outbox.submit({ action: { type: "box", cell: cell.ref, box }, change: { labels } });
}

/**
 * Round a box to whole pixels, keep it inside the photo, and make it large enough.
 * @param {Field} field
 * @param {Box} box
 */
export function fitBox(field, [x0, y0, x1, y1]) {
  /** @type {(from: number, to: number, limit: number) => number[]} */
  const span = (from, to, limit) => {
    const length = Math.min(limit, Math.max(limits.minSide, Math.round(to - from)));
    const start = Math.min(limit - length, Math.max(0, Math.round(from)));
    return [start, start + length];
  };
  const [left, right] = span(x0, x1, field.width);
  const [top, bottom] = span(y0, y1, field.height);
  return [left, top, right, bottom];
}

/**
 * @param {Field} field
 * @param {string} name
 */
export function setVerdict(field, name, reason = "") {
  outbox.submit(verdictStep(field.id, name, reason));
  if (name) toast(`${fill(text.field, field)} · ${names[name]}`);
}

export function undo() {
  const change = outbox.undo();
  if (!change) return toast(text.nothingToUndo);
  const { labels = {}, verdicts = {} } = change;
  const [cell] = cellsAt(Object.keys(labels));
  const field = store.fields.get(Number(Object.keys(verdicts)[0]));
  if (cell) choose(cell);
  else if (field) showField(field);
  toast(text.undone);
}

/** @type {(cell: Cell, name: string, stage: string, alone?: boolean) => Mark} */
function relabelled(cell, name, stage, alone = false) {
  const singly = confirms && name === "infected" && (alone || cell.singly);
  const how = alone ? "single" : "batch";
  return { name: nameIn(cell.field, name), stage, source: SOURCE, box: cell.box, singly, how };
}

/**
 * A thick film has no red cells, so there "uninfected" means debris.
 * @param {Field} field
 * @param {string} name
 */
function nameIn(field, name) {
  return name === "removed" || setup.films[field.film].labels.includes(name) ? name : "artefact";
}

/** @type {(type: string, cells: Cell[], relabel: (cell: Cell) => Mark, message: string) => void} */
function decidePage(type, cells, relabel, message) {
  if (!cells.length) return toast(text.emptyPage);
  const labels = Object.fromEntries(cells.map((cell) => [cell.ref, relabel(cell)]));
  outbox.submit({ action: { type, cells: Object.keys(labels) }, change: { labels } });
  toast(fill(message, { n: cells.length }));
  advanceFrom(null);
}

/** @param {Field} field */
function typicalSide(field) {
  const sides = cellsOf(field)
    .filter((cell) => cell.name !== "white_cell")
    .map(({ box }) => (box[2] - box[0] + box[3] - box[1]) / 2);
  return sides.sort((a, b) => a - b)[sides.length >> 1] ?? Math.min(field.width, field.height) / 20;
}
