// Says whether the work is saved, and offers a way on when it cannot be.

import { byId, fill, setText } from "../../diagnosis/dom.js";
import { call } from "../../diagnosis/server.js";
import { decideClashes } from "./clashes.js";
import { netEdits } from "./merge.js";
import { outbox, replaceWith, unsavedFindings } from "./outbox.js";
import { confirms, setup, text, urlOf, urls } from "./setup.js";
import { announce, onChange, store } from "./store.js";
import { toast } from "./toast.js";

let isCarryingOver = false;

export function startTrouble() {
  onChange(render);
  byId("carry-over").addEventListener("click", carryOver);
  byId("compare").addEventListener("click", decideClashes);
  byId("discard").addEventListener("click", discard);
  byId("close-news").addEventListener("click", closeNotices);
  addEventListener("beforeunload", (event) => {
    if (outbox.entries.length && !isCarryingOver) event.preventDefault();
  });
}

/** Open the slide's next first reading. Its page finds the unsaved changes, and merges them. */
async function carryOver() {
  if (outbox.trouble?.slideState === "withdrawn") await call(`${urls.slide}restore/`, {});
  let answer = confirms ? await call(`${urls.slide}reopen/`, {}) : null;
  if (!answer || answer.body.code === "not_signed") answer = await call(`${urls.slide}review/`, {});
  if (!answer.ok) return toast(answer.body.detail ?? text.unreachable, "warning");
  isCarryingOver = true;
  location.assign(urlOf("bench", answer.body.id));
}

function discard() {
  const lost = whatIsUnsaved();
  if (!lost.length || confirm([...lost, text.confirmDiscard].join(" "))) replaceWith([]);
}

function closeNotices() {
  outbox.notices = [];
  announce();
}

/** Sentences on the unsaved changes that could alter a result. */
function whatIsUnsaved() {
  const [n, { reading }] = [unsavedFindings(), netEdits(outbox.entries)];
  const comment = reading.get("comment")?.mine;
  return [
    n && fill(text.findingsMissing, { n }),
    (reading.has("thick_count") || reading.has("manual_count")) && text.countMissing,
    comment && fill(text.commentMissing, { comment }),
  ].filter(Boolean);
}

function render() {
  const { entries, trouble, notices } = outbox;
  const { finished_at, finished_by } = store.review;
  const state = !entries.length ? "saved" : trouble ? "unsaved" : "saving";
  byId("save-state").className = state;
  byId("save-state").hidden = Boolean(finished_at) && !entries.length;
  setText(byId("save-state"), fill(text[state], { n: entries.length }));

  const kind = finished_at ? "closed" : trouble?.kind;
  const isStuck = entries.length > 0 && (kind === "closed" || kind === "leased");
  const missing = isStuck && kind === "closed" ? whatIsUnsaved() : [];
  const closure = finished_by ? fill(text.signedBy, { name: finished_by }) : text.closed;
  const [isVoid, isWithdrawn] = ["void", "withdrawn"].map((each) => trouble?.slideState === each);
  const mayCarryOver = setup.kind === "first" && (confirms || !finished_by) && !isVoid;
  const lines = [
    isVoid ? text.void : isWithdrawn ? text.withdrawn : finished_at ? closure : trouble?.message,
    ...missing,
    missing.length && !confirms && !mayCarryOver && !isVoid && text.tellReviewer,
    isStuck && !missing.length && text.kept,
  ].filter(Boolean);
  byId("trouble").hidden = !lines.length;
  setText(byId("trouble-text"), lines.join(" "));
  setText(byId("carry-over"), isWithdrawn ? text.bringBack : finished_by ? text.amend : text.carryOn);
  byId("carry-over").hidden = !(isStuck && trouble?.kind === "closed" && mayCarryOver);
  byId("compare").hidden = kind !== "clash";
  byId("discard").hidden = !isStuck;
  byId("see-result").hidden = !finished_by;

  byId("news").hidden = !notices.length;
  setText(byId("news-text"), notices.join(" "));
}
