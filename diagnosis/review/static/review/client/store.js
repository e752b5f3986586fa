// The reading as the reviewer sees it: the server's state, with unsaved changes laid over it.
//
// A change updates only the cells that it names, so a label costs the same on any slide.

/** @import { Answers, ApiCell, ApiProgress, ApiReview, Cell, Change } from "./types" */
/** @import { Field, Finding, Group, Mark, Verdict } from "./types" */

import { FILMS } from "./counting.js";
import { confirms } from "./setup.js";

/** @type {(keyof Change)[]} */
export const PARTS = ["labels", "verdicts", "reading"];

/** @type {any} Nothing reads the store before `startClient` has filled it. */
const NOT_LOADED = null;

/** What the server has. */
export const saved = {
  /** @type {Map<string, ApiCell>} */
  cells: new Map(),
  /** @type {Record<string, Verdict | null>} */
  verdicts: {},
  /** @type {Answers} */
  reading: { species: [], stages: {}, manual_count: null, thick_count: null, comment: "" },
};

export const store = {
  /** @type {ApiReview} The last whole review. Its blockers and cautions age with each action. */
  review: NOT_LOADED,
  version: -1,
  // Goes up each time that a reload brings changes which this page did not make.
  outsideChanges: 0,
  /** @type {Finding} */
  finding: NOT_LOADED,
  /** @type {Map<number, Field>} */
  fields: new Map(),
  verdicts: saved.verdicts,
  reading: saved.reading,
  // Someone else holds the slide, or the reading is closed.
  locked: false,
};

/** @type {(() => void)[]} */
const listeners = [];
/** @type {Map<string, Cell>} */
const cells = new Map();
/** @type {Map<number, Map<string, Cell>>} */
const cellsByField = new Map();
/** @type {Map<string, Group>} The cells that the model put in the gallery, in order. */
let listed = new Map();
/** @type {Set<Cell>} Other cells that a person called infected or unsure. */
const marked = new Set();
/** @type {Set<string>} Cells of the reserve that the reviewer chose to go on with. */
const wanted = new Set();
/** @type {Change[]} */
let unsaved = [];
/** @type {Record<string, Mark | null>} */
let unsavedLabels = {};
/** @type {Record<Group | "all", Cell[]> | null} */
let grouped = null;

/** @param {() => void} listener */
export function onChange(listener) {
  listeners.push(listener);
}

export function announce() {
  if (store.review) for (const listener of listeners) listener();
}

/** @param {ApiReview} review */
export function loadReview(review) {
  if (review.version < store.version) return;
  if (review.version > store.version) store.outsideChanges += 1;
  const fields = review.field_verdicts;
  Object.assign(store, { review, version: review.version, finding: review.finding });
  const fieldsBefore = store.fields;
  store.fields = new Map(fields.map((field) => [field.id, field]));
  // A review lists every labelled cell, so the unlabelled ones that were fetched still hold.
  const plain = [...saved.cells.values()].filter(
    ({ source, field_id }) => source === "model" && fieldsBefore.get(field_id)?.film === store.fields.get(field_id)?.film,
  );
  saved.cells = new Map([...plain, ...review.cells].map((cell) => [cell.id, cell]));
  saved.verdicts = Object.fromEntries(
    fields.map(({ id, verdict, reason }) => [id, verdict ? { name: verdict, reason: reason ?? "" } : null]),
  );
  const { species, stages, manual_count, thick_count, comment } = review;
  saved.reading = { species, stages, manual_count, thick_count, comment };
  const byModel = review.cells.filter((cell) => cell.group && cell.group !== "marked");
  listed = new Map(byModel.map((cell) => [cell.id, /** @type {Group} */ (cell.group)]));
  grouped = null;
  layOver(unsaved, [...cells.keys(), ...saved.cells.keys()]);
}

/**
 * Take in every cell of one field.
 * @param {{version: number, cells: ApiCell[]}} answer
 */
export function loadCells({ version, cells: fetched }) {
  const isSafe = (/** @type {ApiCell} */ cell) => !saved.cells.has(cell.id) && cell.source === "model";
  // Only a review changes the gallery's cells, or a new page would open before they are in place.
  const taken = fetched.filter(version === store.version ? (cell) => !listed.has(cell.id) : isSafe);
  for (const cell of taken) saved.cells.set(cell.id, cell);
  layOver(unsaved, taken.map((cell) => cell.id));
}

/**
 * Record that the server has applied a change. Call `layOver` afterwards.
 * @param {Change} change
 * @param {ApiProgress} answer
 */
export function commit(change, answer) {
  if (answer.version < store.version) return;
  Object.assign(store, { version: answer.version, finding: answer.finding });
  for (const cell of answer.cells) {
    if (cell.name === "removed" && cell.source === "model") saved.cells.delete(cell.id);
    else saved.cells.set(cell.id, cell);
  }
  Object.assign(saved.verdicts, change.verdicts);
  Object.assign(saved.reading, change.reading);
}

/**
 * Show `changes` on top of what is saved.
 * @param {Change[]} changes
 * @param {string[]} [refreshed] Cells whose saved state has just changed.
 */
export function layOver(changes, refreshed = []) {
  const merged = (/** @type {keyof Change} */ part, base = {}) =>
    Object.assign({}, base, ...changes.map((change) => change[part]));
  const [labelsBefore, verdictsBefore] = [unsavedLabels, store.verdicts];
  unsaved = changes;
  unsavedLabels = merged("labels");
  store.verdicts = merged("verdicts", saved.verdicts);
  store.reading = merged("reading", saved.reading);
  const touched = [...refreshed, ...Object.keys(labelsBefore), ...Object.keys(unsavedLabels)];
  for (const ref of new Set(touched)) refresh(ref);
  if (Object.keys(store.verdicts).some((id) => store.verdicts[id] !== verdictsBefore[id])) {
    grouped = null;
  }
  announce();
}

/**
 * The change that takes `change` back.
 * @param {Change} change
 * @returns {Change}
 */
export function reversalOf(change) {
  const now = {
    labels: (/** @type {string} */ ref) => markOf(cellAt(ref)),
    verdicts: (/** @type {string} */ id) => store.verdicts[id] ?? null,
    reading: (/** @type {string} */ name) => store.reading[name],
  };
  const before = (/** @type {keyof Change} */ part) =>
    Object.fromEntries(Object.keys(change[part] ?? {}).map((key) => [key, now[part](key)]));
  return Object.fromEntries(PARTS.map((part) => [part, before(part)]));
}

/**
 * @param {Mark | null | undefined} cell
 * @returns {Mark | null}
 */
export function markOf(cell) {
  if (!cell) return null;
  const { name, stage, source, box, singly, how } = cell;
  return { name, stage, source, box, singly, how };
}

/** @param {Mark | null} mark */
export const isConfirmed = (mark) => ["reviewer", "import"].includes(mark?.source ?? "");

/** @param {string} ref */
export const fieldIdOf = (ref) => Number(ref.split(":")[0]);

/** @param {string} ref */
function refresh(ref) {
  const field = store.fields.get(fieldIdOf(ref));
  const base = saved.cells.get(ref);
  const mark = ref in unsavedLabels ? unsavedLabels[ref] : markOf(base);
  const box = mark?.box ?? base?.box;
  if (!field || !mark || !box) return forget(ref);
  const confirmed = isConfirmed(mark);
  const suspect = base?.model_name === "infected";
  const isFound = mark.name === "infected" || mark.name === "unsure";
  const shared = Boolean(base?.shared);
  const undecided = !confirmed && !shared && (Boolean(base?.asked) || wanted.has(ref) || (isFound && mark.source !== "model"));
  /** @type {Cell} The same object as before, so that the gallery's lists stay valid. */
  const cell = Object.assign(cells.get(ref) ?? {}, mark, {
    ref,
    field,
    box,
    confirmed,
    suspect,
    shared,
    undecided,
    p: base?.p_infected ?? null,
    suggestion: mark.source === "model" ? (base?.suggestion ?? "") : "",
    tile: base?.box.join() === box.join() ? base.tile : null,
    parasite: confirmed && mark.name === "infected",
    open: undecided && (confirms || mark.source === "model"),
  });
  cells.set(ref, cell);
  cellsByField.set(field.id, (cellsByField.get(field.id) ?? new Map()).set(ref, cell));
  setMarked(cell, isFound && mark.source !== "model" && !shared && !listed.has(ref));
}

/** @param {string} ref */
function forget(ref) {
  const cell = cells.get(ref);
  if (cell) setMarked(cell, false);
  cells.delete(ref);
  cellsByField.get(fieldIdOf(ref))?.delete(ref);
}

/**
 * @param {Cell} cell
 * @param {boolean} isMarked
 */
function setMarked(cell, isMarked) {
  if (isMarked === marked.has(cell)) return;
  if (isMarked) marked.add(cell);
  else marked.delete(cell);
  grouped = null;
}

/** @param {string | null} ref */
export const cellAt = (ref) => cells.get(ref ?? "") ?? null;

/** @param {Iterable<string | null>} refs */
export const cellsAt = (refs) => [...refs].flatMap((ref) => cellAt(ref) ?? []);

/** @param {string} ref */
export const groupOf = (ref) => (wanted.has(ref) ? "suspect" : (listed.get(ref) ?? "marked"));

/**
 * Move cells from the reserve to the suspects, where they are asked about until the page is left.
 * @param {Cell[]} more
 */
export function askAbout(more) {
  for (const { ref } of more) wanted.add(ref);
  grouped = null;
  layOver(unsaved, [...wanted]);
}

/** @param {Field} field */
export const cellsOf = (field) => [...(cellsByField.get(field.id)?.values() ?? [])];

/** @param {Field} field */
export const verdictOf = (field) => store.verdicts[field.id]?.name ?? "";

/** @param {Field} field */
export function statusOf(field) {
  const verdict = verdictOf(field);
  if (verdict) return verdict;
  if (field.status !== "done") return field.status === "failed" ? "failed" : "waiting";
  return field.warnings.length ? "flagged" : "";
}

/** @param {Field} field */
export const isCounted = (field) => field.status === "done" && verdictOf(field) !== "rejected";

/**
 * A film's count at the eyepiece, with zeros where nothing is counted yet.
 * @param {import("./types").FilmName} film
 * @returns {import("./types").Count}
 */
export const countOf = (film) => ({ ...FILMS[film].empty, ...store.reading[FILMS[film].answer] });

/** The gallery's cells. Labelling never reorders them, so nothing jumps under the hand. */
export function groups() {
  if (grouped) return grouped;
  grouped = { suspect: [], counted: [], doubtful: [], other: [], marked: [], reserve: [], all: [] };
  const byRef = [...marked].sort((a, b) => a.ref.localeCompare(b.ref));
  for (const cell of [...cellsAt(listed.keys()), ...byRef]) {
    if (isCounted(cell.field)) grouped[groupOf(cell.ref)].push(cell);
  }
  grouped.all = Object.values(grouped).flat();
  return grouped;
}

/** @param {(cell: Cell) => boolean} test */
export const countCells = (test) => groups().all.reduce((n, cell) => n + Number(test(cell)), 0);
