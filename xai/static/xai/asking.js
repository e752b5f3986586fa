// Asking the server for maps, and looking again until they are there.

/** @import { Comparison, ExplainedCell, Explanation } from "./types" */

import { announce, fieldIdOf, store } from "../review/client/store.js";
import { text as benchText } from "../review/client/setup.js";
import { call, isSignedOut } from "../diagnosis/server.js";
import { AGREEMENT, DISAGREEMENT, HEAT, colour, outline } from "./painting.js";
import { mostCells, text, url } from "./setup.js";

const QUICKEST_MS = 250;
const SLOWEST_MS = 4000;
const PATIENCE_MS = 20_000;

/** @type {Map<string, Explanation>} By "FIELD:INDEX METHOD": those that are done or have failed. */
const settled = new Map();
/** @type {Set<string>} Those that the server has queued. */
const queued = new Set();
/** @type {Map<string, Comparison[]>} */
const comparisons = new Map();
/** @type {Map<number, string>} By field: what its cells were analysed as. */
const analyses = new Map();
// Goes up whenever maps are forgotten, so that an answer from before then is dropped.
let generation = 0;
/** @type {{refs: string[], methods: string[]}} */
let wish = { refs: [], methods: [] };
let lastAsked = "";
let progressAt = 0;
let trouble = "";
let busy = false;
let timer = 0;

/** @type {(ref: string, method: string) => Explanation | undefined} */
export const explanationOf = (ref, method) => settled.get(`${ref} ${method}`);
/** @param {string} ref */
export const comparisonsOf = (ref) => comparisons.get(ref) ?? [];
export const whyWaiting = () => trouble || text.drawing;

/** A photo that is analysed again has other cells under the same keys. */
export function forgetReplacedCells() {
  for (const { id, film, status } of store.fields.values()) {
    const before = analyses.get(id);
    analyses.set(id, `${film} ${status}`);
    if (!before || before === analyses.get(id)) continue;
    for (const known of [settled, queued, comparisons]) {
      for (const key of [...known.keys()]) if (fieldIdOf(key) === id) known.delete(key);
    }
    generation += 1;
    wish = { refs: [], methods: [] };
  }
}

/**
 * Replaces the last wish. The first cell is drawn first.
 * @type {(refs: string[], methods: string[]) => void}
 */
export function want(refs, methods) {
  if (JSON.stringify({ refs, methods }) === JSON.stringify(wish)) return;
  wish = { refs, methods };
  progressAt = Date.now();
  lookIn(0);
}

/** @param {string} ref */
export function tryAgain(ref) {
  for (const method of wish.methods) {
    if (explanationOf(ref, method)?.error) settled.delete(`${ref} ${method}`);
  }
  progressAt = Date.now();
  lookIn(0);
  announce();
}

/** @param {number} milliseconds */
function lookIn(milliseconds) {
  clearTimeout(timer);
  if (!busy) timer = setTimeout(look, milliseconds);
}

async function look() {
  const { methods } = wish;
  const missing = (/** @type {string} */ ref) => methods.map((m) => `${ref} ${m}`).filter((key) => !settled.has(key));
  const refs = wish.refs.filter((ref) => missing(ref).length).slice(0, mostCells);
  if (!refs.length) return;
  const head = `${wish.refs[0]} ${methods}`;
  const asking = head !== lastAsked || refs.flatMap(missing).some((key) => !queued.has(key));
  const query = [...refs.map((ref) => ["cells", ref]), ...methods.map((each) => ["methods", each])];

  busy = true;
  const asked = generation;
  const answer = await (asking
    ? call(url, { cells: refs, methods })
    : call(`${url}?${new URLSearchParams(query)}`));
  if (answer.ok) {
    lastAsked = head;
    const cells = new Map(answer.body.map((/** @type {ExplainedCell} */ each) => [each.cell, each]));
    await Promise.all(refs.map((ref) => take(ref, methods, cells.get(ref), asked)));
    trouble = Date.now() - progressAt > PATIENCE_MS ? text.slow : "";
  } else {
    trouble = isSignedOut(answer) ? benchText.signedOut : text.unreachable;
  }
  busy = false;
  lookIn(Math.min(SLOWEST_MS, QUICKEST_MS + (Date.now() - progressAt) / 10));
  announce();
}

/** @type {(ref: string, methods: string[], cell: ExplainedCell | undefined, asked: number) => Promise<void>} */
async function take(ref, methods, cell, asked) {
  for (const method of methods) {
    const key = `${ref} ${method}`;
    /** @type {Explanation | undefined} */
    const found = cell ? cell.explanations.find((e) => e.method === method) : { error: text.gone };
    queued.delete(key);
    if (!found || settled.has(key)) continue;
    if (found.map) {
      found.map.picture = await colour(found.map.png, HEAT, found.map.reliable);
      found.map.outline = await outline(found.map.png, found.map.reliable);
    }
    if (asked !== generation) return;
    if (found.map || found.error) {
      settled.set(key, found);
      progressAt = Date.now();
    } else queued.add(key);
  }
  if (cell && cell.comparisons.length > comparisonsOf(ref).length) {
    for (const each of cell.comparisons) {
      each.agreement = await colour(each.agreement, AGREEMENT, each.reliable);
      each.disagreement = await colour(each.disagreement, DISAGREEMENT, each.reliable);
    }
    if (asked === generation) comparisons.set(ref, cell.comparisons);
  }
}
