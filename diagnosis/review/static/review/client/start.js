// Starts what the bench and the tally share: the review, its saving and lease, and the dialogs.

import { byId, closestTo, fill, setText } from "../../diagnosis/dom.js";
import { reload, troubleOf } from "./api.js";
import { holdLease } from "./lease.js";
import { notify, resume, settle } from "./outbox.js";
import { setup, text } from "./setup.js";
import { onChange, store } from "./store.js";
import { startTrouble } from "./trouble.js";

const RETRY_MS = 2000;
let patient = setup.patient;

/**
 * Load the review, for as long as that takes, and keep it saved from then on.
 * @param {() => void} startPage Runs once the review is in the store.
 * @param {Parameters<typeof reload>[0]} [firstCall] If the page has asked for the review already.
 */
export async function startClient(startPage, firstCall) {
  for (let answer = await reload(firstCall); !answer.ok; answer = await reload()) {
    const trouble = troubleOf(answer);
    byId("trouble").hidden = false;
    setText(byId("trouble-text"), trouble && trouble.kind !== "offline" ? trouble.message : text.unreachable);
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
  onChange(followPatient);
  startTrouble();
  startPage();
  document.addEventListener("click", (event) => closestTo(event, "[data-close]")?.closest("dialog")?.close());
  // A held Enter must not press a button again and again, or run on into a dialog.
  document.addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.preventDefault());
  byId("leave")?.addEventListener("submit", async (event) => {
    event.preventDefault();
    await settle();
    byId("leave", HTMLFormElement).submit();
  });
  resume();
  holdLease();
}

function followPatient() {
  const [before, now] = [patient, store.review.patient];
  if (!now || before === now) return;
  patient = now;
  byId("patient")?.replaceChildren(now);
  notify(fill(text.moved, { before, now }));
}
