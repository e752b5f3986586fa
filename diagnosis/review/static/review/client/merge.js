// Three-way merge of unsaved changes with what a colleague has saved meanwhile, cell by cell.
//
// `base` is what the reviewer saw, `mine` what they made of it, and `theirs` what the server has.

/** @import { Box, Change, Clash, Entry, Mark, Step } from "./types" */

import { setup } from "./setup.js";
import { PARTS, fieldIdOf, isConfirmed, markOf, saved, store } from "./store.js";

/** @typedef {{base: any, mine: any, neighbours?: string[]}} Edit */
/** @typedef {Record<keyof Change, Map<string, Edit>>} Edits */

// Two added boxes that share less of their joint area than this are plainly two cells.
const LEAST_OVERLAP = 0.1;

/** @param {Mark | null} mark */
const opinion = (mark) => (mark && mark.source !== "model" ? [mark.name, mark.stage, mark.source] : "");
/** @param {Mark | null} mark */
export const isFinding = (mark) => Boolean(mark && opinion(mark) && ["infected", "unsure"].includes(mark.name));
/** @type {(a: Mark | null, b: Mark | null) => boolean} */
const agree = (a, b) => same(opinion(a), opinion(b));
/** @type {(a: Mark | null, b: Mark | null) => boolean} Whether or not either is only a proposal. */
const saysTheSame = (a, b) => Boolean(opinion(a) && opinion(b)) && a?.name === b?.name && a?.stage === b?.stage;
/** @param {{name: string} | null | undefined} verdict */
const rejects = (verdict) => verdict?.name === "rejected";
/** @param {string} ref */
const theirMark = (ref) => markOf(saved.cells.get(ref));
/** @param {string} ref */
export const isAdded = (ref) => ref.includes(":a");

/**
 * Compare two values, whatever the order of their keys.
 * @type {(a: unknown, b: unknown) => boolean}
 */
export function same(a, b) {
  const sorted = (/** @type {string} */ _key, /** @type {any} */ value) =>
    value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort()) : value;
  return JSON.stringify(a ?? null, sorted) === JSON.stringify(b ?? null, sorted);
}

/**
 * Sum up the entries, leaving out what was undone and what the server already has.
 * @param {Entry[]} entries
 * @returns {Edits}
 */
export function netEdits(entries) {
  /** @type {Edits} */
  const edits = { labels: new Map(), verdicts: new Map(), reading: new Map() };
  for (const entry of entries) {
    const { change, before } = entry;
    for (const part of PARTS) {
      for (const [key, mine] of Object.entries(change[part] ?? {})) {
        if (part !== "reading" && isVoid(entry, key)) continue;
        const first = edits[part].get(key) ?? { base: before[part]?.[key] ?? null, neighbours: entry.neighbours };
        edits[part].set(key, { ...first, mine });
      }
    }
  }
  for (const [ref, edit] of [...edits.labels]) {
    const twin = twinOf(ref, edit);
    if (twin && isSameCell(edit.mine.box, twin.box) && !edits.labels.has(twin.id)) {
      edits.labels.delete(ref);
      edits.labels.set(twin.id, { base: null, mine: { ...edit.mine, box: twin.box } });
    }
  }
  for (const [ref, edit] of edits.labels) {
    if (!relabels(ref, edit) && !moves(ref, edit)) edits.labels.delete(ref);
  }
  for (const part of /** @type {const} */ (["verdicts", "reading"])) {
    for (const [key, { base, mine }] of edits[part]) {
      if (same(mine, base) || same(mine, saved[part][key])) edits[part].delete(key);
    }
  }
  return edits;
}

/**
 * The cell that a colleague added meanwhile where the reviewer added one too.
 * @param {string} ref
 * @param {Edit} edit
 */
function twinOf(ref, { mine, neighbours = [] }) {
  if (!isAdded(ref) || saved.cells.has(ref) || !mine || mine.name === "removed") return undefined;
  const shared = (/** @type {Mark} */ cell) => overlap(cell.box, mine.box);
  return [...saved.cells.values()]
    .filter(({ id, field_id }) => field_id === fieldIdOf(ref) && isAdded(id) && !neighbours.includes(id))
    .filter((cell) => cell.name !== "removed" && shared(cell) >= LEAST_OVERLAP)
    .sort((a, b) => shared(b) - shared(a))[0];
}

/**
 * The share of two boxes' joint area that lies in both.
 * @type {(a: Box, b: Box) => number}
 */
function overlap(a, b) {
  const area = (/** @type {Box} */ [x0, y0, x1, y1]) => Math.max(0, x1 - x0) * Math.max(0, y1 - y0);
  const both = area(a.map((edge, place) => (place < 2 ? Math.max : Math.min)(edge, b[place])));
  return both / (area(a) + area(b) - both);
}

/**
 * Whether the click that added `mine` would have chosen the other box, had that been on show.
 * @type {(mine: Box, theirs: Box) => boolean}
 */
function isSameCell(mine, theirs) {
  return holds(theirs, (mine[0] + mine[2]) / 2, (mine[1] + mine[3]) / 2);
}

/** @type {(box: Box, x: number, y: number) => boolean} */
export function holds([x0, y0, x1, y1], x, y) {
  return x0 <= x && x <= x1 && y0 <= y && y <= y1;
}

/**
 * Whether a cell's or field's photo has been moved away, or analysed again as the other film.
 * @param {Entry} entry
 * @param {string} key
 */
export function isVoid({ films }, key) {
  const field = store.fields.get(fieldIdOf(key));
  return !field || (films?.[field.id] ?? field.film) !== field.film;
}

/** @type {(ref: string, edit: Edit) => boolean} */
function relabels(ref, { base, mine }) {
  const theirs = theirMark(ref);
  const isSettled = isConfirmed(theirs) && saysTheSame(mine, theirs);
  return !agree(mine, base) && !agree(mine, theirs) && !isSettled;
}

/** @type {(ref: string, edit: Edit) => boolean} */
function moves(ref, { base, mine }) {
  return Boolean(base && mine?.box) && !same(mine.box, base.box) && !same(mine.box, theirMark(ref)?.box);
}

/**
 * The ids of the fields that the edits touch.
 * @param {Edits} edits
 */
export function fieldsOf(edits) {
  return new Set([...edits.labels.keys(), ...edits.verdicts.keys()].map(fieldIdOf));
}

/**
 * What cannot be merged without overruling one of the two people.
 * @param {Edits} edits
 */
export function findClashes(edits) {
  /** @type {Clash[]} */
  const clashes = [];
  for (const id of fieldsOf(edits)) {
    const [edit, theirs] = [edits.verdicts.get(String(id)), saved.verdicts[id]];
    const hasFinding = [...edits.labels].some(([ref, e]) => fieldIdOf(ref) === id && isFinding(e.mine));
    const hidesMine = rejects(theirs) && !edit && hasFinding;
    const hidesTheirs = rejects(edit?.mine) && !rejects(theirs) && findingsIn(id).some(({ author }) => author !== setup.user);
    const bothJudged = edit && theirs?.name !== edit.base?.name && theirs?.name !== edit.mine?.name;
    if (hidesMine || hidesTheirs || bothJudged) {
      clashes.push({ part: "verdicts", key: String(id), mine: edit?.mine ?? null, theirs });
    }
  }
  for (const [key, edit] of edits.labels) {
    const theirs = theirMark(key);
    const twin = twinOf(key, edit);
    if (twin) clashes.push({ part: "labels", key, mine: edit.mine, theirs: markOf(twin), twin: twin.id });
    else if (relabels(key, edit) && !agree(theirs, edit.base) && !saysTheSame(edit.mine, theirs)) {
      clashes.push({ part: "labels", key, mine: edit.mine, theirs });
    }
  }
  for (const [key, { base, mine }] of edits.reading) {
    const theirs = saved.reading[key];
    if (!same(theirs, base)) clashes.push({ part: "reading", key, mine, theirs });
  }
  return clashes;
}

/** @param {number} id A field's. Gives its saved cells that a person called infected or unsure. */
export const findingsIn = (id) => [...saved.cells.values()].filter((cell) => cell.field_id === id && isFinding(cell));

/**
 * Settle a clash in `edits`.
 * @param {Edits} edits
 * @param {Clash} clash
 * @param {boolean} keepsMine
 */
export function resolve(edits, { part, key, mine, theirs }, keepsMine) {
  // The reviewer has now looked at this cell on its own.
  const alone = { how: "single", singly: isConfirmed(mine) && mine.name === "infected" };
  const chosen = part === "labels" && mine ? { ...mine, ...alone } : mine;
  if (keepsMine) edits[part].set(key, { base: theirs, mine: chosen });
  else edits[part].delete(key);
}

/**
 * The actions that apply the edits to what the server has now, in an order that its rules allow.
 * @param {Edits} edits
 * @returns {Step[]}
 */
export function stepsFor(edits) {
  const verdicts = [...edits.verdicts];
  const verdictSteps = (/** @type {boolean} */ ofRejectedFields) =>
    verdicts
      .filter(([id]) => rejects(saved.verdicts[id]) === ofRejectedFields)
      .map(([id, { mine }]) => verdictStep(Number(id), mine?.name ?? "", mine?.reason ?? ""));
  const isEditable = (/** @type {number} */ id) => {
    const mine = edits.verdicts.get(String(id));
    return !rejects(saved.verdicts[id]) || (mine && !rejects(mine.mine));
  };
  const labels = [...edits.labels].filter(([ref]) => isEditable(fieldIdOf(ref)));
  return [...verdictSteps(true), ...labelSteps(labels), ...verdictSteps(false), ...answerSteps(edits)];
}

/** @type {(field: number, name: string, reason: string) => Step} */
export function verdictStep(field, name, reason) {
  const verdicts = { [field]: name ? { name, reason } : null };
  return { action: { type: "verdict", field, name, reason }, change: { verdicts } };
}

/** @param {[string, Edit][]} labels */
function labelSteps(labels) {
  /** @type {Step[]} */
  const singles = [];
  /** @type {Map<string, Step>} */
  const batches = new Map();
  for (const [ref, edit] of labels) {
    const { mine } = edit;
    const change = { labels: { [ref]: mine } };
    const isNew = isAdded(ref) && !saved.cells.has(ref);
    if (!opinion(mine)) {
      if (relabels(ref, edit)) singles.push({ action: { type: "clear", cells: [ref] }, change });
    } else if (isNew) {
      const { box, name, stage } = mine;
      singles.push({ action: { type: "add", cell: ref, box, name, stage }, change });
    } else if (relabels(ref, edit)) {
      const action = labelAction(mine, theirMark(ref));
      const key = mine.how === "batch" ? JSON.stringify(action) : "";
      const step = batches.get(key) ?? { action, change: {} };
      step.action.cells = Object.keys(Object.assign((step.change.labels ??= {}), change.labels));
      if (key) batches.set(key, step);
      else singles.push(step);
    }
    if (!isNew && moves(ref, edit)) {
      singles.push({ action: { type: "box", cell: ref, box: mine.box }, change });
    }
  }
  // Many parasites are accepted at once only after some were confirmed singly.
  return [...singles, ...batches.values()];
}

/** @type {(mine: Mark, theirs: Mark | null) => import("./types").Action} */
function labelAction({ name, stage, how }, theirs) {
  const wasDismissed = how === "batch" && ["uninfected", "artefact"].includes(name) && theirs?.name === "infected";
  return wasDismissed && !isConfirmed(theirs) ? { type: "dismiss" } : { type: "label", name, stage };
}

/** @param {Edits} edits */
function answerSteps({ reading }) {
  const value = (/** @type {string} */ name) => (reading.get(name) ?? { mine: saved.reading[name] }).mine;
  const steps = [];
  if (reading.has("species") || reading.has("stages")) steps.push(speciesStep(value("species"), value("stages")));
  for (const type of /** @type {const} */ (["manual_count", "thick_count"])) {
    if (reading.has(type)) steps.push(countStep(type, value(type)));
  }
  if (reading.has("comment")) steps.push(commentStep(value("comment")));
  return steps;
}

/** @type {(species: string[], allStages: Record<string, string[]>) => Step} */
export function speciesStep(species, allStages) {
  const named = species.filter((name) => allStages[name]?.length);
  const stages = Object.fromEntries(named.map((name) => [name, allStages[name]]));
  return { action: { type: "species", species, stages }, change: { reading: { species, stages } } };
}

/** @type {(type: "manual_count" | "thick_count", totals: import("./types").Count | null) => Step} */
export function countStep(type, totals) {
  const count = Object.values(totals ?? {}).some(Boolean) ? totals : null;
  return { action: { type, count }, change: { reading: { [type]: count } } };
}

/** @type {(typed: string) => Step} */
export function commentStep(typed) {
  const comment = typed.trim().replace(/\s+/g, " "); // As the server stores it.
  return { action: { type: "comment", text: comment }, change: { reading: { comment } } };
}
