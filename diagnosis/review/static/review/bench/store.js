// The reading as the reviewer sees it: the server's state, with unsaved changes laid over it.
//
// A change has the server's shape: {labels: {"FIELD:KEY": label}, verdicts: {FIELD: verdict},
// reading: {...}}, where null deletes.

import { confirms, setup } from "./setup.js";

const PARTS = ["labels", "verdicts", "reading"];
const LEAST_DOUBTFUL = 12;
const listeners = [];
let unsaved = [];
let cache = new Map();

export const store = {
  fields: new Map(),
  state: null,
  labels: {},
  verdicts: {},
  reading: {},
  // Someone else holds the slide, or the reading is closed.
  locked: false,
};

export function onChange(listener) {
  listeners.push(listener);
}

export function announce() {
  for (const listener of listeners) listener();
}

export function loadSheet({ fields, state }) {
  if (store.state && state.version < store.state.version) state = store.state;
  store.fields = new Map(fields.map((field) => [field.id, field]));
  store.state = state;
  // What a signature would cover. It moves only here, with the fields that it stands for.
  store.revision = state.revision;
  layOver(unsaved);
}

export function layOver(changes, state = store.state) {
  unsaved = changes;
  if (state.version >= store.state.version) store.state = state;
  for (const part of PARTS) {
    store[part] = Object.assign({}, store.state[part], ...changes.map((change) => change[part]));
  }
  cache = new Map();
  announce();
}

export function reversalOf(change) {
  const before = (part) => Object.keys(change[part] ?? {}).map((k) => [k, store[part][k] ?? null]);
  return Object.fromEntries(PARTS.map((part) => [part, Object.fromEntries(before(part))]));
}

function remember(key, compute) {
  if (!cache.has(key)) cache.set(key, compute());
  return cache.get(key);
}

export function cellAt(ref) {
  return remember(ref, () => {
    const [id, key] = ref.split(":");
    const field = store.fields.get(Number(id));
    const row = field?.cells[key];
    const label = store.labels[ref];
    if (!field || (!row && !label?.box)) return null;
    const source = label?.source ?? "model";
    const name = label?.name ?? row[4];
    const confirmed = source === "reviewer" || source === "import";
    const suspect = row?.[4] === "infected";
    const undecided = !confirmed && (suspect || name === "infected" || name === "unsure");
    return {
      ref,
      key,
      field,
      name,
      source,
      confirmed,
      suspect,
      undecided,
      box: label?.box ?? row.slice(0, 4),
      moved: Boolean(label?.box),
      p: row?.[5] ?? null,
      suggestion: source === "model" ? (row[6] ?? "") : "",
      stage: label?.stage ?? "",
      singly: label?.singly ?? false,
      parasite: confirmed && name === "infected",
      // Still to do for this person: a microscopist is done with a cell once it has a proposal.
      open: undecided && (confirms || source === "model"),
    };
  });
}

export function cellsOf(field) {
  return remember(`field ${field.id}`, () => {
    const added = Object.keys(store.labels).filter((ref) => ref.startsWith(`${field.id}:a`));
    const refs = [...field.cells.map((_, index) => `${field.id}:${index}`), ...added];
    return refs.map(cellAt).filter(Boolean);
  });
}

export function verdictOf(field) {
  return store.verdicts[field.id]?.name ?? "";
}

export function isCounted(field) {
  return field.status === "done" && verdictOf(field) !== "rejected";
}

// The gallery's cells. Labelling never reorders them, so nothing jumps under the hand.
export function groups() {
  return remember("groups", () => {
    const suspects = [];
    const below = [];
    for (const field of [...store.fields.values()].filter(isCounted)) {
      const tiled = new Set(field.tiled);
      field.cells.forEach(([, , , , name, p], index) => {
        if (name === "infected") suspects.push(cellAt(`${field.id}:${index}`));
        else if (p >= field.doubt || tiled.has(index)) below.push(cellAt(`${field.id}:${index}`));
      });
    }
    const likeliestFirst = (a, b) => b.p - a.p;
    suspects.sort(likeliestFirst);
    const doubtful = below
      .sort(likeliestFirst)
      .filter((cell, rank) => rank < LEAST_DOUBTFUL || cell.p >= cell.field.doubt);
    const listed = new Set([...suspects, ...doubtful]);
    const marked = Object.keys(store.labels)
      .map(cellAt)
      .filter((cell) => cell && !listed.has(cell) && isCounted(cell.field))
      .filter((cell) => cell.name === "infected" || cell.name === "unsure")
      .sort((a, b) => a.ref.localeCompare(b.ref));
    return { suspects, doubtful, marked, all: [...suspects, ...doubtful, ...marked] };
  });
}

export function confirmedSingly() {
  return groups().all.filter((cell) => cell.parasite && cell.singly).length;
}

loadSheet(setup.sheet);
