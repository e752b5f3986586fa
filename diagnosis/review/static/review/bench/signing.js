// The dialog for species, a preliminary result and the signature.

import { byId, element, fill, setText } from "../../diagnosis/dom.js";
import { call, isSignedOut } from "../../diagnosis/server.js";
import { setSpecies } from "./edits.js";
import { namesOfWarnings, needAttention } from "./fields.js";
import { outbox, reload, settle } from "./outbox.js";
import { text, urls } from "./setup.js";
import { onChange, store } from "./store.js";
import { toast } from "./toast.js";

const dialog = byId("sign-dialog");
const species = [...byId("species").querySelectorAll("input")];
let showBlocker;
let shown = null;
let busy = false;

export function startSigning(onBlocker) {
  showBlocker = onBlocker;
  byId("species").addEventListener("change", ({ target }) => changeSpecies(target));
  byId("sign-form").addEventListener("submit", sign);
  byId("preliminary-form").addEventListener("submit", sendPreliminary);
  dialog.addEventListener("keydown", onKey);
  onChange(onStoreChange);
}

export async function openSigning({ preliminary = false } = {}) {
  if (!(await settle())) return toast(text.saveFirst, "warning");
  if (dialog.open) return;
  shown = summary();
  render();
  byId("preliminary").open = preliminary;
  dialog.showModal();
  const needsSpecies = store.state.tally.positive && !store.reading.species.length;
  const wanted = [
    preliminary && byId("told"),
    dialog.querySelector("#sign-blockers button"),
    needsSpecies && species[0],
    byId("reason"),
    byId("sign-confirm"),
    byId("sign-back"),
  ];
  wanted.find((target) => target && target.offsetParent && !target.disabled)?.focus();
}

// All that the signer was shown, but the species, which they set here.
function summary() {
  return JSON.stringify([store.revision, store.state.tally, store.state.blockers]);
}

function onStoreChange() {
  if (!dialog.open) return;
  if (summary() === shown) return renderSpecies();
  dialog.close();
  toast(text.changed, "warning");
}

function render() {
  const { tally, blockers } = store.state;
  const items = (lines) => lines.map((line) => element("li", {}, line));
  byId("sign-finding").className = `finding ${tally.tone}`;
  setText(byId("sign-headline"), tally.headline);
  byId("sign-details").replaceChildren(...items(tally.details));
  byId("sign-cautions").replaceChildren(...items(tally.cautions));
  byId("sign-blockers").replaceChildren(...blockers.map(blockerItem));
  byId("sign-error").hidden = true;
  byId("species").hidden = !tally.positive;
  byId("species").disabled = store.locked;
  byId("preliminary").hidden = !tally.positive || "unavailable" in byId("preliminary").dataset;
  renderSpecies();

  const signable = !blockers.length && !store.locked;
  const asks = signable && tally.positive;
  const n = tally.gametocytes;
  byId("gametocyte-question").hidden = !asks;
  setText(byId("gametocyte-question"), fill(n ? text.gametocytesMarked : text.gametocytesNone, { n }));
  setText(byId("sign-back"), asks ? text.backToMark : text.back);
  setText(byId("sign-confirm"), !asks ? text.sign : n ? text.signWith : text.signWithout);
  byId("sign-confirm").hidden = byId("sign-confirm").disabled = !signable;
}

function blockerItem(blocker) {
  const button = element("button", { className: "link" }, text.show);
  button.addEventListener("click", () => {
    dialog.close();
    showBlocker(blocker);
  });
  const names = blocker.code === "flagged" ? new Set(needAttention().flatMap(namesOfWarnings)) : [];
  const badges = [...names].flatMap((name) => [element("span", { className: "badge warning" }, name), " "]);
  return element("li", {}, blocker.message, " ", ...badges, button);
}

function renderSpecies() {
  for (const box of species) box.checked = store.reading.species.includes(box.value);
}

function changeSpecies(changed) {
  const fits = (box) => box === changed || ![box.value, changed.value].includes("undetermined");
  byId("sign-error").hidden = true;
  setSpecies(species.filter((box) => box.checked && fits(box)).map((box) => box.value));
}

function onKey(event) {
  const box = species[event.code.match(/^(?:Digit|Numpad)(\d)$/)?.[1] - 1];
  if (!box?.offsetParent || event.repeat || event.target.type === "text") return;
  event.preventDefault();
  box.click();
  (byId("reason") ?? byId("sign-confirm")).focus();
}

function sign(event) {
  const gametocytes_seen = store.state.tally.gametocytes > 0;
  send(event, urls.sign, { gametocytes_seen, reason: byId("reason")?.value ?? "" });
}

function sendPreliminary(event) {
  send(event, urls.preliminary, { told: byId("told").value });
}

async function send(event, url, answers) {
  event.preventDefault();
  if (busy) return;
  busy = true;
  const saved = await settle();
  const seen = { version: store.state.version, revision: store.revision };
  const answer = saved && dialog.open ? await call(url, { ...seen, ...answers }) : null;
  if (answer?.ok) return location.assign(answer.body.url);
  busy = false;
  const message = !answer
    ? (outbox.trouble?.message ?? text.saveFirst)
    : (answer.body.detail ?? (isSignedOut(answer) ? text.signedOut : text.unreachable));
  if (answer?.status === 409) {
    dialog.close();
    await reload();
    toast(message, "warning");
  } else {
    setText(byId("sign-error"), message);
    byId("sign-error").hidden = false;
  }
}
