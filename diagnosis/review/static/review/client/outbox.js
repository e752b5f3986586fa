// Saves actions in order. Each stays in the browser's storage until the server has it.

/** @import { Entry, Step, Trouble } from "./types" */

import { fill } from "../../diagnosis/dom.js";
import { call } from "../../diagnosis/server.js";
import { loadField, randomId, reload, send, troubleOf } from "./api.js";
import { fieldsOf, findClashes, isAdded, isFinding, isVoid, netEdits, stepsFor } from "./merge.js";
import { setup, text, urls } from "./setup.js";
import { announce, commit, fieldIdOf, layOver, reversalOf, saved, store } from "./store.js";
import { toast } from "./toast.js";

const PREFIX = `smearlab-outbox:${setup.outbox}:`;
const RETRY_MS = 2000;
// Each save is an entry in the audit trail, so key presses are saved together.
const GATHER_MS = 5000;

export const outbox = {
  /** @type {Entry[]} */
  entries: [],
  /** @type {Trouble | null} What holds saving up. */
  trouble: null,
  /** @type {string[]} News that stays on show until the reviewer closes it. */
  notices: [],
  // Goes up with each action, so that an answer asked for before it can be told from a later one.
  count: 0,
};

/** @type {Entry[]} What Undo can take back, oldest first. */
let history = [];
/** @type {Promise<void> | null} */
let sending = null;
let timer = 0;

/** @param {Step} step */
export function submit(step) {
  history.push(enqueue(step));
  flush();
}

/**
 * Save an answer that changes with each key press. It replaces its own last value, if not yet sent.
 * @param {Step} step
 */
export function submitSoon(step) {
  const last = outbox.entries.at(-1);
  const replaced = last?.action.type === step.action.type && !last.isSent ? outbox.entries.pop() : undefined;
  forgetHistory(); // The server undoes only the latest action.
  enqueue(step, replaced);
  if (replaced) unstore(replaced);
  timer ||= setTimeout(flush, GATHER_MS);
}

export const canUndo = () => history.length > 0;

/** Take back the latest action, and give the change that does so. Null if there is none. */
export function undo() {
  const last = history.pop();
  if (!last) return null;
  enqueue({ action: { type: "undo", of: last.action.id }, change: last.before });
  flush();
  return last.before;
}

export function forgetHistory() {
  history = [];
}

/** Try once more to save everything, and say whether that worked. */
export async function settle() {
  await flush();
  return outbox.entries.length === 0;
}

/** @param {() => unknown} go Runs only if everything can be saved first. */
export async function onceSaved(go) {
  if (await settle()) go();
  else toast(text.saveFirst, "warning");
}

/**
 * Put `steps` in the place of all unsaved actions.
 * @param {Step[]} steps
 */
export function replaceWith(steps) {
  const old = outbox.entries;
  Object.assign(outbox, { entries: [], trouble: null });
  show();
  history = steps.map((step) => enqueue(step));
  old.forEach(unstore);
  flush();
}

/** How many of the unsaved labels are of a parasite, or of a cell that may hold one. */
export function unsavedFindings() {
  return [...netEdits(outbox.entries).labels.values()].filter(({ mine }) => isFinding(mine)).length;
}

/** @param {string} message */
export function notify(message) {
  if (!outbox.notices.includes(message)) outbox.notices.push(message);
  announce();
}

/** @returns {Entry[]} */
export function storedEntries() {
  return Object.entries(localStorage).flatMap(([key, entry]) => (key.startsWith(PREFIX) ? JSON.parse(entry) : []));
}

/** Whether a comment was unsaved when the page was left. A gap is of no reading, so it forces a merge. */
const hasGap = () => outbox.entries.some(({ action }) => action.type === "gap");

/** Take up what an earlier visit could not send. */
export function resume() {
  try {
    outbox.entries = storedEntries().sort((a, b) => a.action.version - b.action.version || a.at - b.at);
  } catch {
    toast(text.noStorage);
  }
  if (hasGap()) notify(text.commentLost);
  for (const type of ["online", "visibilitychange", "beforeunload"]) addEventListener(type, () => flush());
  show();
  flush();
}

/**
 * @param {Step} step
 * @param {Entry} [replaced] The step then starts from what the reviewer saw before that one.
 */
function enqueue({ action, change }, replaced) {
  const last = outbox.entries.at(-1);
  const version = replaced?.action.version ?? (last ? last.action.version + 1 : store.version);
  const fieldIds = Object.keys({ ...change.labels, ...change.verdicts }).map(fieldIdOf);
  /** @type {Entry} */
  const entry = {
    action: { ...action, id: randomId(), version },
    change,
    before: replaced?.before ?? reversalOf(change),
    films: Object.fromEntries(fieldIds.map((id) => [id, store.fields.get(id)?.film])),
    neighbours: action.type === "add" ? addedCellsOf(fieldIds[0]) : undefined,
    reading: (replaced ?? last)?.reading ?? setup.reading,
    at: Date.now(),
  };
  outbox.entries.push(entry);
  outbox.count += 1;
  keep(entry);
  show();
  return entry;
}

/** @param {number} id A field's. */
function addedCellsOf(id) {
  const unsaved = outbox.entries.flatMap(({ change }) => Object.keys(change.labels ?? {}));
  return [...saved.cells.keys(), ...unsaved].filter((ref) => isAdded(ref) && fieldIdOf(ref) === id);
}

/** @param {Entry} entry */
function keep(entry) {
  // Free text may name the patient. Its place is kept, because later entries count on its version.
  const gap = { action: { ...entry.action, type: "gap", text: "" }, change: {}, before: {}, reading: 0 };
  const isComment = entry.change.reading?.comment !== undefined;
  try {
    localStorage.setItem(PREFIX + entry.action.id, JSON.stringify(isComment ? { ...entry, ...gap } : entry));
  } catch {
    toast(text.noStorage);
  }
}

/** @param {Entry} entry */
function unstore(entry) {
  try {
    localStorage.removeItem(PREFIX + entry.action.id);
  } catch {
    // Nothing was stored.
  }
}

function show() {
  layOver(outbox.entries.map((entry) => entry.change));
}

function flush() {
  sending ??= sendAll().finally(() => (sending = null));
  return sending;
}

async function sendAll() {
  clearTimeout(timer);
  timer = 0;
  // `sending` must be set before a merge can call `flush` again.
  await Promise.resolve();
  while (outbox.entries.length && !["clash", "closed"].includes(outbox.trouble?.kind ?? "")) {
    const [entry] = outbox.entries;
    outbox.trouble = entry.reading === setup.reading ? await sendFirst() : await merge();
    announce();
    if (outbox.trouble) {
      clearTimeout(timer);
      timer = setTimeout(flush, RETRY_MS);
      return;
    }
  }
}

/** @returns {Promise<Trouble | null>} */
async function sendFirst() {
  const [entry] = outbox.entries;
  // From now on the server may have it, whether or not it answers.
  keep(Object.assign(entry, { isSent: true }));
  const answer = await send(entry.action);
  if (entry !== outbox.entries[0]) return null; // It was discarded meanwhile.
  if (answer.body.code === "stale") return merge();
  const trouble = answer.ok ? null : troubleOf(answer);
  if (trouble) return trouble.kind === "closed" ? closed(trouble) : trouble;

  // The review lists no cells of a rejected field, so one that is kept again needs a reload.
  const keepsField = Object.keys(entry.change.verdicts ?? {}).some((id) => saved.verdicts[id]?.name === "rejected");
  outbox.entries.shift();
  unstore(entry);
  if (answer.ok) commit(entry.change, answer.body);
  else if (answer.body.code !== "already_applied") refuse(entry, answer.body.detail);
  show();
  const hasNewPhotos = setup.showsPhotos && answer.body.revision !== store.review.revision;
  if (!answer.ok || keepsField || answer.body.recounted || hasNewPhotos) await reload();
  return null;
}

/**
 * Drop an action that broke a rule, since sending it again cannot help.
 * @param {Entry} refused
 * @param {string} why
 */
function refuse(refused, why) {
  history = history.filter((entry) => entry !== refused);
  outbox.entries.forEach((entry, place) => {
    entry.action.version = refused.action.version + place;
    keep(entry);
  });
  const n = Object.values(refused.change.labels ?? {}).filter(isFinding).length;
  notify(n ? `${fill(text.findingsNotSaved, { n })} ${why}` : `${text.notSaved} ${why}`);
}

/**
 * Fetch what the server has now, and merge with it unless there is a clash to decide.
 * @returns {Promise<Trouble | null>}
 */
async function merge() {
  const answer = await reload();
  if (!answer.ok) return troubleOf(answer) ?? { kind: "offline", message: text.offline };
  if (store.review.finished_at) return closed({ kind: "closed", message: text.closed });
  const touched = fieldsOf(netEdits(outbox.entries));
  const rejected = [...store.fields.values()].filter((field) => touched.has(field.id) && field.verdict === "rejected");
  if ((await Promise.all(rejected.map(loadField))).includes(false)) {
    return { kind: "offline", message: text.offline };
  }
  const edits = netEdits(outbox.entries);
  reportVoidFindings();
  if (findClashes(edits).length) return { kind: "clash", message: text.clash };
  if (!hasGap()) notify(text.merged);
  replaceWith(stepsFor(edits));
  return null;
}

function reportVoidFindings() {
  const labels = outbox.entries.flatMap((entry) =>
    Object.entries(entry.change.labels ?? {}).filter(([ref]) => isVoid(entry, ref)),
  );
  const n = [...new Map(labels).values()].filter(isFinding).length;
  if (n) notify(`${fill(text.findingsNotSaved, { n })} ${text.fieldGone}`);
}

/**
 * The reading was signed or replaced. Keep only the changes that it lacks.
 * @param {Trouble} trouble
 * @returns {Promise<Trouble>}
 */
async function closed(trouble) {
  const { ok } = await reload();
  store.locked = true;
  if (ok) reportVoidFindings();
  if (ok && Object.values(netEdits(outbox.entries)).every((edits) => !edits.size)) replaceWith([]);
  const slide = outbox.entries.length && urls.slide ? await call(urls.slide) : null;
  return { ...trouble, slideState: slide?.body.state };
}
