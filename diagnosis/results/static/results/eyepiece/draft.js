// The reader's answers on this device, and keeping them in step with the review on the server.
//
// An answer stays in localStorage until the server has it. If the server's copy has changed
// meanwhile too, the reader chooses between the two.

import { call, isSignedOut, request } from "../../diagnosis/server.js";
import { FILMS } from "./counting.js";
import { storageKey, text, urls } from "./setup.js";

// Each save is an entry in the audit trail, so key presses are saved together.
const SAVE_AFTER_MS = 5000;
const RENEW_LEASE_MS = 60_000;

const orNull = (count) => (Object.values(count).some(Boolean) ? count : null);

// For each answer: how to read it from a review, and the action that saves it.
const PARTS = {
  thick: {
    read: (review) => ({ ...FILMS.thick.empty, ...review.thick_count }),
    action: (count) => ({ type: "thick_count", count: orNull(count) }),
  },
  thin: {
    read: (review) => ({ ...FILMS.thin.empty, ...review.manual_count }),
    action: (count) => ({ type: "manual_count", count: orNull(count) }),
  },
  species: {
    read: ({ species, stages }) => Object.fromEntries(species.map((s) => [s, stages[s] ?? []])),
    action: (stages) => ({ type: "species", species: Object.keys(stages), stages }),
  },
  comment: {
    read: (review) => review.comment,
    action: (comment) => ({ type: "comment", text: comment }),
  },
};

/** Compare two answers, whatever the order of their keys and items. */
function same(one, other) {
  const sorted = (_key, value) => {
    if (Array.isArray(value)) return value.toSorted();
    const isObject = value && typeof value === "object";
    return isObject ? Object.fromEntries(Object.entries(value).sort()) : value;
  };
  return JSON.stringify(one, sorted) === JSON.stringify(other, sorted);
}

/** Other slides' undo steps would fill the storage. Their unsaved answers stay. */
function forgetOtherSavedSlides() {
  for (const [key, stored] of Object.entries(localStorage)) {
    if (key === storageKey || !key.startsWith("eyepiece:")) continue;
    if (!Object.keys(JSON.parse(stored).unsaved).length) localStorage.removeItem(key);
  }
}

export class Draft extends EventTarget {
  /** The review as the server last gave it. */
  review = null;
  /** Why saving fails, in words. */
  trouble = "";
  /** The saved counts when this page was last open. */
  #lastSeen;
  /** The name of an answer that was changed both here and elsewhere. */
  clash = "";
  /** By answer: its `value` here, the `base` that it started from, and the value last `sent`. */
  #unsaved = {};
  /** By film: the counts that Undo goes back to. */
  #history = { thick: [], thin: [] };
  #isStored = true;
  #timer = 0;
  #queue = Promise.resolve(true);

  constructor() {
    super();
    try {
      forgetOtherSavedSlides();
      const stored = JSON.parse(localStorage.getItem(storageKey));
      if (stored) this.#unsaved = stored.unsaved;
      if (stored?.review === urls.detail) this.#history = stored.history;
      this.#lastSeen = stored?.lastSeen;
    } catch {
      this.#isStored = false;
    }
    setInterval(() => document.hidden || this.#renewLease(), RENEW_LEASE_MS);
    addEventListener("online", () => this.save());
    document.addEventListener("visibilitychange", () => this.isSaved || this.save());
  }

  get isSaved() {
    return !Object.keys(this.#unsaved).length;
  }

  /** Whether the reading was signed or replaced, here or elsewhere. */
  get isClosed() {
    return [text.closed, text.leftOut].includes(this.trouble);
  }

  /** Whether leaving the page would lose nothing. */
  get isSafe() {
    return this.isSaved || this.#isStored;
  }

  get(name) {
    return this.#unsaved[name]?.value ?? this.saved(name);
  }

  saved(name) {
    return PARTS[name].read(this.review);
  }

  /** A film's count after each step, the present one last. */
  counts(film) {
    return [...this.#history[film], this.get(film)];
  }

  set(name, value) {
    if (same(value, this.get(name))) return;
    this.#history[name]?.push(this.get(name));
    this.#change(name, value);
  }

  undo(film) {
    if (this.#history[film].length) this.#change(film, this.#history[film].pop());
  }

  /** End a clash, by keeping this device's answer or the server's. */
  settle(keepMine) {
    if (keepMine) this.#unsaved[this.clash].base = this.saved(this.clash);
    else this.#drop(this.clash);
    this.clash = "";
    return this.save();
  }

  /** Send all that is unsaved. Resolves to whether the server now has everything. */
  save({ reload = false } = {}) {
    clearTimeout(this.#timer);
    this.#timer = 0;
    this.#queue = this.#queue.then(async () => {
      const isDone = await this.#send(reload || !this.review || Boolean(this.trouble));
      if (isDone) this.trouble = "";
      else if (!this.clash && !this.isClosed) this.#saveSoon();
      this.#announce();
      return isDone;
    });
    return this.#queue;
  }

  /** Clear this device's copy once the reading is signed. */
  forget() {
    this.#unsaved = {};
    this.#history = { thick: [], thin: [] };
    if (this.#isStored) localStorage.removeItem(storageKey);
  }

  async #send(reload) {
    if (reload && !this.#accept(await call(urls.detail))) return false;
    if (this.review.finished_at) return this.#close();
    while (!this.isSaved && !this.clash) {
      const [name, change] = Object.entries(this.#unsaved)[0];
      change.sent = change.value;
      this.#store();
      const id = crypto.getRandomValues(new Uint32Array(3)).join("-");
      const action = { id, version: this.review.version, ...PARTS[name].action(change.value) };
      const answer = await call(urls.act, action);
      if (["stale", "finished"].includes(answer.body.code) && !reload) return this.#send(true);
      // The server tidies text, so what it took need not equal what was sent.
      if (answer.ok && same(change.value, change.sent)) delete this.#unsaved[name];
      else if (answer.ok) change.base = PARTS[name].read(answer.body);
      if (!this.#accept(answer, name)) return false;
    }
    return !this.clash;
  }

  /** Take the server's review, and see what it means for each unsaved answer. */
  #accept(answer, justSaved = "") {
    if (!answer.ok) {
      if (isSignedOut(answer)) return this.#fail(text.signedOut);
      if (answer.status === 404) return this.#close(); // It now awaits a blinded reader.
      const offline = this.#isStored ? text.offline : text.notKept;
      return this.#fail(answer.body.detail ?? offline);
    }
    const previous = this.review ? this.#savedCounts() : this.#lastSeen;
    this.review = answer.body;
    this.clash = "";
    for (const film of Object.keys(FILMS)) {
      const isOwn = film === justSaved || film in this.#unsaved;
      if (!isOwn && !same(previous?.[film], this.saved(film))) this.#history[film] = [];
    }
    for (const [name, change] of Object.entries(this.#unsaved)) {
      const theirs = this.saved(name);
      if (same(theirs, change.value)) delete this.#unsaved[name];
      else if (same(theirs, change.sent)) change.base = theirs; // Only its answer was lost.
      else if (!same(theirs, change.base)) this.clash = name;
    }
    return true;
  }

  #savedCounts() {
    return Object.fromEntries(Object.keys(FILMS).map((film) => [film, this.saved(film)]));
  }

  #close() {
    return this.#fail(this.isSaved ? text.closed : text.leftOut);
  }

  #fail(message) {
    this.trouble = message;
    return false;
  }

  #change(name, value) {
    this.#unsaved[name] ??= { base: this.saved(name) };
    this.#unsaved[name].value = value;
    this.#saveSoon();
    this.#announce();
  }

  #drop(name) {
    delete this.#unsaved[name];
    if (name in FILMS) this.#history[name] = [];
  }

  #saveSoon() {
    this.#timer ||= setTimeout(() => this.save(), SAVE_AFTER_MS);
  }

  async #renewLease() {
    const answer = await request("PUT", urls.lease);
    if (answer.body.code === "leased") {
      this.#fail(answer.body.detail);
      this.#announce();
    } else if (answer.ok ? this.trouble : answer.status) await this.save({ reload: true });
  }

  #announce() {
    this.#store();
    this.dispatchEvent(new Event("change"));
  }

  #store() {
    if (!this.review) return;
    const stored = {
      review: urls.detail,
      unsaved: this.#unsaved,
      history: this.#history,
      lastSeen: this.#savedCounts(),
    };
    try {
      const isEmpty = this.isSaved && Object.values(this.#history).every((steps) => !steps.length);
      if (isEmpty) localStorage.removeItem(storageKey);
      else localStorage.setItem(storageKey, JSON.stringify(stored));
      this.#isStored = true;
    } catch {
      this.#isStored = false;
    }
  }
}
