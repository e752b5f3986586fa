// Three-way merge of unsaved changes with what a colleague has saved meanwhile, cell by cell.
//
// `base` is what the reviewer saw, `mine` what they made of it, and `theirs` what the server has.

/** @import { Change, Clash, Entry, Mark, Step } from "./types" */

import { PARTS, fieldIdOf, isConfirmed, markOf, saved, store } from "./store.js";

/** @typedef {{base: any, mine: any}} Edit */
/** @typedef {Record<keyof Change, Map<string, Edit>>} Edits */

/** @param {Mark | null} mark */
const opinion = (mark) => (mark && mark.source !== "model" ? [mark.name, mark.stage, mark.source] : "");
/** @param {Mark | null} mark */
export const isFinding = (mark) => Boolean(opinion(mark)) && ["infected", "unsure"].includes(mark.name);
/** @type {(a: unknown, b: unknown) => boolean} */
const same = (a, b) => JSON.stringify(a ?? null) === JSON.stringify(b ?? null);
/** @type {(a: Mark | null, b: Mark | null) => boolean} */
const agree = (a, b) => same(opinion(a), opinion(b));
/** @param {{name: string} | null | undefined} verdict */
const rejects = (verdict) => verdict?.name === "rejected";
/** @param {string} ref */
const theirMark = (ref) => markOf(saved.cells.get(ref));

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
        const { base } = edits[part].get(key) ?? { base: before?.[part][key] ?? null };
        edits[part].set(key, { base, mine });
      }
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
  const isSettled = isConfirmed(theirs) && mine?.name === theirs.name && mine.stage === theirs.stage;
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
    const field = store.fields.get(id);
    const [edit, theirs] = [edits.verdicts.get(String(id)), saved.verdicts[id]];
    const hasFinding = [...edits.labels].some(([ref, e]) => fieldIdOf(ref) === id && isFinding(e.mine));
    const hidesMine = rejects(theirs) && (edit ? !rejects(edit.mine) && !rejects(edit.base) : hasFinding);
    const hidesTheirs = rejects(edit?.mine) && !rejects(theirs) && field.parasites > 0;
    if (hidesMine || hidesTheirs) {
      clashes.push({ part: "verdicts", key: String(id), mine: edit?.mine ?? null, theirs });
    }
  }
  for (const [key, edit] of edits.labels) {
    const theirs = theirMark(key);
    if (relabels(key, edit) && !agree(theirs, edit.base)) {
      clashes.push({ part: "labels", key, mine: edit.mine, theirs });
    }
  }
  for (const [key, { base, mine }] of edits.reading) {
    const theirs = saved.reading[key];
    if (!same(theirs, base)) clashes.push({ part: "reading", key, mine, theirs });
  }
  return clashes;
}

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
    const isNew = ref.includes(":a") && !saved.cells.has(ref);
    if (!opinion(mine)) {
      if (relabels(ref, edit)) singles.push({ action: { type: "clear", cells: [ref] }, change });
    } else if (isNew) {
      const { box, name, stage } = mine;
      singles.push({ action: { type: "add", cell: ref, box, name, stage }, change });
    } else if (relabels(ref, edit)) {
      const action = labelAction(mine, theirMark(ref));
      const key = mine.how === "batch" ? JSON.stringify(action) : null;
      const step = batches.get(key) ?? { action, change: { labels: {} } };
      step.change.labels[ref] = mine;
      step.action.cells = Object.keys(step.change.labels);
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
  const value = (/** @type {string} */ name) => (reading.has(name) ? reading.get(name).mine : saved.reading[name]);
  const steps = [];
  if (reading.has("species") || reading.has("stages")) steps.push(speciesStep(value("species"), value("stages")));
  for (const type of /** @type {const} */ (["manual_count", "thick_count"])) {
    if (reading.has(type)) steps.push(countStep(type, value(type)));
  }
  return steps;
}

/** @type {(species: string[], allStages: Record<string, string[]>) => Step} */
export function speciesStep(species, allStages) {
  const named = species.filter((name) => allStages[name]?.length);
  const stages = Object.fromEntries(named.map((name) => [name, allStages[name]]));
  return { action: { type: "species", species, stages }, change: { reading: { species, stages } } };
}

/** @type {(type: "manual_count" | "thick_count", count: object | null) => Step} */
export function countStep(type, count) {
  return { action: { type, count }, change: { reading: { [type]: count } } };
}
