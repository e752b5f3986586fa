// Keeps the slide while its reviewer is at work, and notices when it changes elsewhere.

import { call, isSignedOut } from "../../diagnosis/server.js";
import { forgetHistory, outbox, reload } from "./outbox.js";
import { text, urls } from "./setup.js";
import { announce, store } from "./store.js";

const CALM_MS = 20_000;
const WATCHFUL_MS = 2000;
// A bench that was walked away from lets its lease run out.
const IDLE_MS = 120_000;

let activeAt = Date.now();
let renewedAt = 0;
let renewing = false;

export function holdLease() {
  if (store.state.finished) {
    store.locked = true;
    return;
  }
  for (const type of ["pointerdown", "pointermove", "keydown", "wheel"]) {
    addEventListener(type, () => (activeAt = Date.now()), { passive: true });
  }
  addEventListener("offline", renew);
  addEventListener("online", renew);
  setInterval(renewIfDue, 500);
  renew();
}

function renewIfDue() {
  const waiting = [...store.fields.values()].some((f) => ["queued", "running"].includes(f.status));
  const pause = waiting || outbox.trouble ? WATCHFUL_MS : CALM_MS;
  if (Date.now() - activeAt < IDLE_MS && Date.now() - renewedAt >= pause) renew();
}

async function renew() {
  // A save renews the lease too, and reports its own trouble.
  if (renewing || outbox.entries.length || store.state.finished) return;
  renewing = true;
  const count = outbox.count;
  const answer = await call(urls.lease, {});
  if (count === outbox.count) await heed(answer);
  renewedAt = Date.now();
  renewing = false;
}

async function heed(answer) {
  const { ok, status, body } = answer;
  if (ok) {
    store.locked = false;
    outbox.trouble = null;
    if (body.version !== store.state.version) forgetHistory();
    if (body.version !== store.state.version || body.revision !== store.revision) await reload();
  } else if (status === 409 || status === 404) {
    store.locked = true;
    outbox.trouble = { kind: "locked", message: body.detail ?? text.closed };
    if (body.code === "finished") await reload();
  } else {
    const kind = isSignedOut(answer) ? "signedOut" : "offline";
    outbox.trouble = { kind, message: text[kind] };
  }
  announce();
}
