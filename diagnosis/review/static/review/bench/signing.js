// The dialog for a preliminary result and the signature.

/** @import { Blocker } from "./types" */

import { byId, element, fill, setText } from "../../diagnosis/dom.js";
import { call, isSignedOut } from "../../diagnosis/server.js";
import { randomId, reload, send } from "./api.js";
import { namesOfWarnings, needAttention } from "./fields.js";
import { countStep } from "./merge.js";
import { forgetHistory, outbox, settle, submit } from "./outbox.js";
import { isFieldCheck, names, setup, text, urlOf, urls } from "./setup.js";
import { renderSpecies, speciesBoxes, startSpecies } from "./species.js";
import { commit, groups, onChange, store } from "./store.js";
import { toast } from "./toast.js";

const dialog = byId("sign-dialog", HTMLDialogElement);
/** @type {(blocker: Pick<Blocker, "code" | "field_id">) => void} */
let showBlocker;
const fieldsRead = byId("fields-read", HTMLInputElement);
let shown = "";
let shownVersion = 0;
let busy = false;

/** @param {typeof showBlocker} onBlocker */
export function startSigning(onBlocker) {
  showBlocker = onBlocker;
  byId("comment", HTMLInputElement).value = store.review.comment;
  startSpecies(beforeOwnEdit);
  fieldsRead.addEventListener("change", saveFieldsRead);
  byId("sign-form").addEventListener("submit", sign);
  byId("preliminary-form").addEventListener("submit", sendPreliminary);
  dialog.addEventListener("keydown", onKey);
  onChange(onStoreChange);
}

function beforeOwnEdit() {
  byId("sign-error").hidden = true;
  shownVersion += 1;
}

function saveFieldsRead() {
  if (!fieldsRead.validity.valid) return;
  const [fields, before] = [fieldsRead.valueAsNumber, store.reading.thick_count];
  const count = { white_cells: 0, asexual: 0, gametocytes: 0, ...before, fields };
  beforeOwnEdit();
  submit(countStep("thick_count", fields || before?.white_cells ? count : null));
}

/** Whether the thick film has photos, in which nothing was found, and no count that found any. */
function needsEyepiece() {
  const { thick } = store.finding.films;
  const hasPhotos = [...store.fields.values()].some((field) => field.film === "thick");
  return hasPhotos && setup.diagnostic && thick?.method !== "entered" && !thick?.asexual && !thick?.gametocytes;
}

/** Open the dialog on a fresh copy of the review, so that it names the slide's present patient. */
export async function openSigning({ preliminary = false } = {}) {
  if (!(await settle())) return toast(text.saveFirst, "warning");
  const commentBefore = store.review.comment;
  byId("finish").ariaBusy = "true";
  const { ok } = await reload();
  byId("finish").ariaBusy = null;
  if (!ok) return toast(text.unreachable, "warning");
  if (document.querySelector("dialog[open]") || outbox.entries.length) return;
  if (store.review.finished_at && !preliminary) return;
  if (store.review.comment !== commentBefore) byId("comment", HTMLInputElement).value = store.review.comment;
  [shown, shownVersion] = [summary(), store.version];
  fieldsRead.value = String(store.reading.thick_count?.fields ?? "");
  renderLists();
  render();
  byId("sign-error").hidden = true;
  byId("preliminary").toggleAttribute("open", preliminary);
  dialog.showModal();
  const wanted = [
    preliminary && byId("preliminary-told"),
    dialog.querySelector("#sign-blockers button"),
    !store.reading.species.length && speciesBoxes[0],
  ];
  focusFirst(wanted);
  // On a phone the focus may lie far down, and the patient and finding must be read first.
  if (!preliminary) dialog.scrollTop = 0;
}

/** @param {(Element | false | null)[]} [preferred] */
function focusFirst(preferred = []) {
  const rest = ["reason", "fields-read", "told", "sign-confirm", "sign-back"].map((id) => byId(id));
  const targets = /** @type {HTMLElement[]} */ ([...preferred, ...rest]);
  targets.find((target) => target && target.offsetParent)?.focus();
}

/** What the signer was shown, apart from the labels, which the version stands for. */
function summary() {
  const { revision, patient, blockers, finished_at } = store.review;
  return JSON.stringify([revision, patient, blockers, finished_at]);
}

function onStoreChange() {
  if (!dialog.open) return;
  // A colleague's labels that a reload brought in must be looked at, even if the count is the same.
  if (summary() === shown && store.review.version <= shownVersion) return render();
  dialog.close();
  if (!store.review.finished_at) toast(text.changed, "warning");
}

/** @param {string[]} lines */
const items = (lines) => lines.map((line) => element("li", {}, line));

function renderLists() {
  const { review } = store;
  const rejections = [...store.fields.values()]
    .filter((field) => field.verdict === "rejected")
    .map((field) => fill(text.rejectedField, { ...field, reason: names[field.reason], n: field.undecided }));
  const cautions = isFieldCheck ? [] : [...outbox.notices, ...review.cautions, ...rejections];
  setText(byId("sign-subject"), review.patient ? fill(text.subject, review) : "");
  byId("sign-cautions").replaceChildren(...items(cautions), ...doubtfulReminder());
  byId("sign-blockers").replaceChildren(...review.blockers.map(blockerItem));
}

function render() {
  const { finding, review } = store;
  const positive = finding.outcome === "positive" && !isFieldCheck;
  const signable = !review.blockers.length && !store.locked;
  // A slide that is half read must not look clear.
  const isSettled = !isFieldCheck && (positive || !review.blockers.length);
  byId("sign-finding").className = `finding ${isSettled ? finding.tone : ""}`;
  setText(byId("sign-headline"), isFieldCheck ? text.signCheck : isSettled ? finding.headline : text.noneYet);
  byId("sign-details").replaceChildren(...items(isSettled ? finding.details : []));
  fieldsRead.required = signable && needsEyepiece();
  byId("fields-read-field").hidden = !fieldsRead.required;
  byId("species").hidden = !positive;
  for (const id of ["species", "comment"]) byId(id).toggleAttribute("disabled", store.locked);
  renderSpecies();
  byId("preliminary").hidden = !positive || !setup.diagnostic;
  byId("told-field").hidden = !(signable && finding.urgent && setup.diagnostic);

  const asks = signable && positive;
  const question = finding.has_gametocytes ? text.gametocytesMarked : text.gametocytesNone;
  byId("gametocyte-question").hidden = !asks;
  setText(byId("gametocyte-question"), question);
  setText(byId("sign-back"), asks ? text.backToMark : text.back);
  setText(byId("sign-confirm"), !asks ? text.sign : finding.has_gametocytes ? text.signWith : text.signWithout);
  Object.assign(byId("sign-confirm"), { hidden: !signable, disabled: !signable });
}

/** Doubtful cells never block signing, but a lab that is new to the model has parasites among them. */
function doubtfulReminder() {
  const { doubtful } = groups();
  if (!doubtful.length || doubtful.some((cell) => cell.confirmed) || store.review.blockers.length) return [];
  return [blockerItem({ code: "doubtful", message: text.doubtfulUnseen, field_id: null })];
}

/** @param {Blocker} blocker */
function blockerItem(blocker) {
  const button = element("button", { className: "link" }, text.show);
  button.addEventListener("click", () => {
    dialog.close();
    showBlocker(blocker);
  });
  const warnings = blocker.code === "flagged" ? new Set(needAttention().flatMap(namesOfWarnings)) : [];
  const badges = [...warnings].flatMap((name) => [element("span", { className: "badge warning" }, name), " "]);
  return element("li", {}, blocker.message, " ", ...badges, button);
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const box = speciesBoxes[Number(event.code.match(/^(?:Digit|Numpad)(\d)$/)?.[1]) - 1];
  const isTyping = /** @type {HTMLInputElement} */ (event.target).matches("[type=number], input:not([type])");
  if (!box?.offsetParent || event.repeat || isTyping) return;
  event.preventDefault();
  box.click();
  focusFirst();
}

/** @param {SubmitEvent} event */
async function sign(event) {
  event.preventDefault();
  const typed = (/** @type {string} */ id) => (byId(id, HTMLInputElement)?.offsetParent && byId(id, HTMLInputElement).value.trim()) || undefined;
  const answers = { gametocytes_seen: store.finding.has_gametocytes, reason: typed("reason"), told: typed("told") };
  if (await finish("sign", answers)) location.assign(urls.done);
}

/** @param {SubmitEvent} event */
async function sendPreliminary(event) {
  event.preventDefault();
  const result = await finish("preliminary", { told: byId("preliminary-told", HTMLInputElement).value });
  if (result) location.assign(urlOf("result", result.id));
}

/**
 * Save what is pending, then sign or send. Gives the answer's body, or null after saying why not.
 * @param {"sign" | "preliminary"} endpoint
 * @param {object} answers
 */
async function finish(endpoint, answers) {
  if (busy) return null;
  busy = true;
  let answer = (await settle()) && dialog.open ? await saveComment() : null;
  if (answer?.ok) {
    const seen = { version: store.version, revision: store.review.revision };
    answer = await call(`${urls.review}${endpoint}/`, { ...seen, ...answers });
  }
  if (answer?.ok) return answer.body;
  const isUnknown = answer && (answer.status === 409 || !answer.status || answer.status >= 500);
  // The signature may have arrived although its answer did not.
  if (isUnknown) await reload();
  if (endpoint === "sign" && store.review.finished_by === setup.user) return {};
  busy = false;
  const why = answer && (isSignedOut(answer) ? text.signedOut : (answer.body.detail ?? text.unreachable));
  const message = why ?? outbox.trouble?.message ?? text.saveFirst;
  if (!dialog.open) toast(message, "warning");
  setText(byId("sign-error"), message);
  byId("sign-error").hidden = false;
  return null;
}

/** Sent directly, because free text may name the patient and must not stay in the browser's storage. */
async function saveComment() {
  const comment = byId("comment", HTMLInputElement).value.trim();
  if (comment === store.review.comment) return { ok: true, status: 200, body: {} };
  const answer = await send({ type: "comment", text: comment, id: randomId(), version: store.version });
  if (answer.ok) {
    commit({}, answer.body);
    shownVersion += 1;
    store.review.comment = comment;
    forgetHistory();
  }
  return answer;
}
