// What the reviewer can do to a reading. Each shows at once; the server has the last word.

import { fill } from "../../diagnosis/dom.js";
import { advanceFrom, choose, chosenCell, cursor, showField, targets } from "./cursor.js";
import * as outbox from "./outbox.js";
import { confirms, limits, text } from "./setup.js";
import { cellAt, cellsOf, confirmedSingly, groups, isCounted, store } from "./store.js";
import { toast } from "./toast.js";

const SOURCE = confirms ? "reviewer" : "microscopist";

export function mayAcceptMany() {
  return !confirms || confirmedSingly() >= limits.singles;
}

export function label(name, stage = "", { advance = true } = {}) {
  const cells = targets();
  const alone = cells.length === 1;
  if (!cells.length) return toast(text.chooseCell, "warning");
  if (!confirms && cells.some((cell) => cell.confirmed)) return toast(text.reviewersLabel, "warning");
  if (name === "infected" && !alone && !cells.every((c) => c.parasite) && !mayAcceptMany()) {
    return toast(text.singlesFirst, "warning");
  }
  const refs = cells.map((cell) => cell.ref);
  const inGallery = groups().all.some((cell) => cell.ref === cursor.ref);
  const labels = cells.map((cell) => labelled(cell, name, stage, alone));
  outbox.submit({ type: "label", cells: refs, name, stage }, { labels: Object.fromEntries(labels) });
  toast(fill(text.labelled, { label: text.names[stage || name], n: cells.length }));
  cursor.selecting = false;
  if (advance && inGallery) advanceFrom(cursor.ref);
  else choose(chosenCell(), { visit: false });
}

// A microscopist's "infected" or "unsure" is never dismissed with a page, only on its own.
export function dismissible(page) {
  const proposed = (cell) => cell.source !== "model" && ["infected", "unsure"].includes(cell.name);
  return page.filter((cell) => !proposed(cell));
}

export function acceptable(page) {
  return page.filter((cell) => cell.name === "infected");
}

export function dismiss(page) {
  const asNamed = (cell) => labelled(cell, cell.name === "infected" ? "uninfected" : cell.name, "");
  decidePage("dismiss", dismissible(page), asNamed, text.dismissed);
}

export function accept(page) {
  if (!mayAcceptMany()) return toast(text.singlesFirst, "warning");
  const asInfected = (cell) => labelled(cell, "infected", cell.stage);
  decidePage("accept", acceptable(page), asInfected, text.accepted);
}

// As uninfected, so that a stray click can never make a slide positive.
export function add(field, x, y) {
  if (!isCounted(field)) return;
  const half = typicalSide(field) / 2;
  const box = fitBox(field, [x - half, y - half, x + half, y + half]);
  const ref = `${field.id}:a${outbox.randomId()}`;
  const added = { name: "uninfected", stage: "", box, source: SOURCE, singly: false };
  outbox.submit({ type: "add", cell: ref, box, name: added.name }, { labels: { [ref]: added } });
  choose(cellAt(ref), { visit: false });
  toast(text.added);
}

export function setBox(cell, box) {
  if (box.join() === cell.box.join()) return;
  const { name, stage, source, singly } = cell;
  const labels = { [cell.ref]: { name, stage, source, singly, box } };
  outbox.submit({ type: "box", cell: cell.ref, box }, { labels });
}

// Whole pixels, inside the photo, and not too small.
export function fitBox(field, [x0, y0, x1, y1]) {
  const span = (from, to, limit) => {
    const length = Math.min(limit, Math.max(limits.minSide, Math.round(to - from)));
    const start = Math.min(limit - length, Math.max(0, Math.round(from)));
    return [start, start + length];
  };
  const [left, right] = span(x0, x1, field.width);
  const [top, bottom] = span(y0, y1, field.height);
  return [left, top, right, bottom];
}

export function setVerdict(field, name, reason = "") {
  const verdicts = { [field.id]: name ? { name, reason } : null };
  outbox.submit({ type: "verdict", field: field.id, name, reason }, { verdicts });
  if (name) toast(`${fill(text.field, field)} · ${text.verdicts[name]}`);
}

export function setSpecies(species) {
  outbox.submit({ type: "species", species }, { reading: { species } });
}

export function setManualCount(count) {
  outbox.submit({ type: "manual_count", count }, { reading: { manual_count: count } });
}

export function undo() {
  if (!outbox.canUndo()) return toast(text.nothingToUndo);
  const { labels, verdicts } = outbox.undo();
  const cell = Object.keys(labels).map(cellAt).find(Boolean);
  const field = store.fields.get(Number(Object.keys(verdicts)[0]));
  if (cell) choose(cell);
  else if (field) showField(field);
  toast(text.undone);
}

function labelled(cell, name, stage, alone = false) {
  const singly = confirms && name === "infected" && (alone || cell.singly);
  return [cell.ref, { name, stage, singly, source: SOURCE, box: cell.moved ? cell.box : null }];
}

function decidePage(type, cells, relabel, message) {
  if (!cells.length) return toast(text.emptyPage);
  const labels = Object.fromEntries(cells.map(relabel));
  outbox.submit({ type, cells: Object.keys(labels) }, { labels });
  toast(fill(message, { n: cells.length }));
  advanceFrom(null);
}

function typicalSide(field) {
  const sides = cellsOf(field).map(({ box }) => (box[2] - box[0] + box[3] - box[1]) / 2);
  return sides.sort((a, b) => a - b)[sides.length >> 1] ?? Math.min(field.width, field.height) / 20;
}
