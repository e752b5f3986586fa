// Says whether the work is saved, and offers a way on when it cannot be.

import { byId, fill, setText } from "../../diagnosis/dom.js";
import { call } from "../../diagnosis/server.js";
import { buttonsFor } from "./controls.js";
import { outbox, replaceWith, unsavedFindings } from "./outbox.js";
import { confirms, setup, text, urlOf, urls } from "./setup.js";
import { announce, onChange, store } from "./store.js";
import { toast } from "./toast.js";

let isCarryingOver = false;

export function startTrouble() {
  onChange(render);
  addEventListener("beforeunload", (event) => {
    if (outbox.entries.length && !isCarryingOver) event.preventDefault();
  });
}

/** Open the slide's next first reading. Its bench finds the unsaved changes, and merges them. */
export async function carryOver() {
  let answer = confirms ? await call(`${urls.slide}reopen/`, {}) : null;
  if (!answer || answer.body.code === "not_signed") answer = await call(`${urls.slide}review/`, {});
  if (!answer.ok) return toast(answer.body.detail ?? text.unreachable, "warning");
  isCarryingOver = true;
  location.assign(urlOf("bench", answer.body.id));
}

export function discard() {
  const n = unsavedFindings();
  if (!n || confirm(fill(text.confirmDiscard, { n }))) replaceWith([]);
}

export function closeNotices() {
  outbox.notices = [];
  announce();
}

function render() {
  const { entries, trouble, notices } = outbox;
  const { finished_at, finished_by } = store.review;
  const state = !entries.length ? "saved" : trouble ? "unsaved" : "saving";
  byId("save-state").className = state;
  byId("save-state").hidden = Boolean(finished_at) && !entries.length;
  setText(byId("save-state"), fill(text[state], { n: entries.length }));

  const kind = finished_at ? "closed" : trouble?.kind;
  const isStuck = entries.length > 0 && ["closed", "leased"].includes(kind);
  const findings = isStuck && kind === "closed" ? unsavedFindings() : 0;
  const lines = [
    finished_by ? fill(text.signedBy, { name: finished_by }) : finished_at ? text.closed : trouble?.message,
    findings && fill(text.findingsMissing, { n: findings }),
    findings && !confirms && text.tellReviewer,
    isStuck && !findings && text.kept,
  ].filter(Boolean);
  byId("trouble").hidden = !lines.length;
  setText(byId("trouble-text"), lines.join(" "));
  const mayCarryOver = setup.kind === "first" && (confirms || !finished_by);
  buttonsFor("carryOver")[0].hidden = !(isStuck && kind === "closed" && mayCarryOver);
  buttonsFor("compare")[0].hidden = kind !== "clash";
  buttonsFor("discard")[0].hidden = !isStuck;
  byId("see-result").hidden = !finished_by;

  byId("news").hidden = !notices.length;
  setText(byId("news-text"), notices.join(" "));
}
