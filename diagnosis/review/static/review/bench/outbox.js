// Saves actions in order. Each stays in the browser's storage until the server has it.

import { call, isSignedOut } from "../../diagnosis/server.js";
import { setup, text, urls } from "./setup.js";
import { announce, layOver, loadSheet, reversalOf, store } from "./store.js";
import { toast } from "./toast.js";

const PREFIX = `smearlab-outbox:${setup.outbox}:`;
const RETRY_MS = 2000;

export const outbox = {
  entries: [],
  // What holds saving up: null, or {kind, message} of kind "offline", "signedOut" or "conflict".
  trouble: null,
  // Goes up with each action, so that an answer asked for before it can be told from a later one.
  count: 0,
};

let history = [];
let sending = null;
let retryTimer;

// crypto.randomUUID is missing on plain HTTP.
export function randomId() {
  return [...crypto.getRandomValues(new Uint32Array(3))].map((n) => n.toString(36)).join("");
}

export function submit(action, change) {
  const reversal = reversalOf(change);
  history.push({ id: enqueue(action, change), reversal });
}

export function canUndo() {
  return history.length > 0;
}

// Gives the change that was taken back.
export function undo() {
  const { id, reversal } = history.pop();
  enqueue({ type: "undo", of: id }, reversal);
  return reversal;
}

export function forgetHistory() {
  history = [];
}

// Whether everything is saved, after one more try.
export async function settle() {
  await flush();
  return outbox.entries.length === 0;
}

export async function reload() {
  const answer = await call(urls.sheet);
  if (answer.ok) loadSheet(answer.body);
  return answer.ok;
}

// After a conflict: send the kept changes again, on top of what is there now.
export async function reapply() {
  if (!(await reload())) return toast(text.unreachable);
  renumber(store.state.version);
  outbox.trouble = null;
  flush();
}

export async function discard() {
  while (outbox.entries.length) dropFirst();
  forgetHistory();
  outbox.trouble = null;
  show();
  await reload();
}

// Take up what an earlier visit could not send.
export function resume() {
  try {
    outbox.entries = Object.keys(localStorage)
      .filter((key) => key.startsWith(PREFIX))
      .map((key) => JSON.parse(localStorage.getItem(key)))
      .sort((a, b) => a.at - b.at || a.action.version - b.action.version);
  } catch {
    toast(text.noStorage);
  }
  if (outbox.entries.some((entry) => entry.reading !== setup.reading)) {
    outbox.trouble = { kind: "conflict", message: text.changed };
  }
  show();
  flush();
}

addEventListener("online", () => flush());

addEventListener("beforeunload", (event) => {
  if (outbox.entries.length) event.preventDefault();
});

function enqueue(action, change) {
  const last = outbox.entries.at(-1);
  const version = last ? last.action.version + 1 : store.state.version;
  const entry = { action: { ...action, id: randomId(), version }, change, at: Date.now() };
  outbox.entries.push(entry);
  outbox.count += 1;
  keep(entry);
  show();
  flush();
  return entry.action.id;
}

function keep(entry) {
  entry.reading = setup.reading;
  try {
    localStorage.setItem(PREFIX + entry.action.id, JSON.stringify(entry));
  } catch {
    toast(text.noStorage);
  }
}

function dropFirst() {
  const { action } = outbox.entries.shift();
  try {
    localStorage.removeItem(PREFIX + action.id);
  } catch {
    // Nothing was stored.
  }
}

function renumber(version) {
  outbox.entries.forEach((entry, place) => {
    entry.action.version = version + place;
    keep(entry);
  });
}

function show(state) {
  layOver(
    outbox.entries.map((entry) => entry.change),
    state,
  );
}

function flush() {
  sending ??= sendAll().finally(() => (sending = null));
  return sending;
}

async function sendAll() {
  clearTimeout(retryTimer);
  while (outbox.entries.length && outbox.trouble?.kind !== "conflict") {
    const { action } = outbox.entries[0];
    const answer = await call(urls.act, action);
    if (answer.ok || answer.body.code === "already_applied") {
      outbox.trouble = null;
      dropFirst();
      show(answer.ok ? answer.body : undefined);
      if (!answer.ok || store.state.revision !== store.revision) await reload();
    } else if (answer.status === 409 || answer.status === 404) {
      await reload();
      outbox.trouble = { kind: "conflict", message: answer.body.detail ?? text.closed };
      announce();
    } else if (answer.status && answer.body.code) {
      // Against the rules, so sending it again cannot help.
      outbox.trouble = null;
      dropFirst();
      history = history.filter(({ id }) => id !== action.id);
      renumber(action.version);
      show();
      toast(answer.body.detail, "danger");
    } else {
      const kind = isSignedOut(answer) ? "signedOut" : "offline";
      outbox.trouble = { kind, message: text[kind] };
      announce();
      retryTimer = setTimeout(flush, RETRY_MS);
      return;
    }
  }
}
