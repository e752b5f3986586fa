// Keeps the slide while its reader is at work, and notices when it changes elsewhere.

import { call, request } from "../../diagnosis/server.js";
import { reload, troubleOf } from "./api.js";
import { forgetHistory, outbox } from "./outbox.js";
import { setup, urls } from "./setup.js";
import { announce, store } from "./store.js";

const CALM_MS = 20_000;
const WATCHFUL_MS = 2000;
// A page that was walked away from lets its lease run out.
const IDLE_MS = 120_000;

// These are read from `performance.now()`, which setting the clock does not move.
let activeAt = 0;
let renewedAt = 0;
let renewing = false;

export function holdLease() {
  if (store.review.finished_at) {
    store.locked = true;
    return announce();
  }
  for (const type of ["pointerdown", "pointermove", "keydown", "wheel"]) {
    addEventListener(type, () => (activeAt = performance.now()), { passive: true });
  }
  addEventListener("offline", renew);
  addEventListener("online", renew);
  setInterval(renewIfDue, 500);
  renew();
}

function renewIfDue() {
  const waiting = [...store.fields.values()].some((f) => ["queued", "running"].includes(f.status));
  const pause = (waiting && setup.showsPhotos) || outbox.trouble ? WATCHFUL_MS : CALM_MS;
  const now = performance.now();
  if (now - activeAt < IDLE_MS && now - renewedAt >= pause) renew();
}

async function renew() {
  // A save renews the lease too, and reports its own trouble.
  if (renewing || outbox.entries.length || store.review.finished_at) return;
  renewing = true;
  const count = outbox.count;
  const lease = await request("PUT", `${urls.review}lease/`);
  const answer = lease.ok ? await call(`${urls.review}progress/`) : lease;
  if (count === outbox.count) await heed(answer);
  renewedAt = performance.now();
  renewing = false;
}

/** @param {import("../../diagnosis/server.js").Answer} answer */
async function heed(answer) {
  const { ok, body } = answer;
  outbox.trouble = ok ? null : (troubleOf(answer) ?? { kind: "closed", message: body.detail });
  if (!outbox.trouble || ["leased", "closed"].includes(outbox.trouble.kind)) store.locked = !ok;
  const hasNewLabels = ok && body.version !== store.version;
  if (hasNewLabels) forgetHistory();
  if (hasNewLabels || (ok && body.revision !== store.review.revision) || body.code === "finished") {
    await reload();
  }
  announce();
}
