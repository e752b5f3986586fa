// The dialog that ends a reading: its signature or hand-over, and a preliminary result.

/** @import { ApiReview, Blocker, Field } from "./types" */

import { byId, element, fill, setText } from "../../diagnosis/dom.js";
import { call, isSignedOut } from "../../diagnosis/server.js";
import { reload } from "./api.js";
import { decideClashes } from "./clashes.js";
import { choice, inputsIn } from "./controls.js";
import { commentStep, countStep } from "./merge.js";
import { onceSaved, outbox, settle, submit, submitSoon } from "./outbox.js";
import { dismissSecondLook, requireSecondLook, secondLook, showSecondLook } from "./second-look.js";
import { confirms, isFieldCheck, names, setup, text, urlOf, urls } from "./setup.js";
import { renderSpecies, speciesBoxes, startSpecies } from "./species.js";
import { countCells, countOf, groups, onChange, statusOf, store } from "./store.js";
import { toast } from "./toast.js";

const dialog = byId("sign-dialog", HTMLDialogElement);
const fieldsRead = byId("fields-read", HTMLInputElement);
const comment = byId("comment", HTMLInputElement);
/** @type {(blocker: Pick<Blocker, "code" | "field_id">) => void} */
let showBlocker;
/** @type {ApiReview | null} The review with fields that are claimed, and saved only by signing. */
let claimed = null;
let shown = "";
let busy = false;
let changingFields = Promise.resolve();
/** This dialog has told a third reader that both others found more. */
let sawOtherReaders = false;

/** @param {typeof showBlocker} onBlocker */
export function startSigning(onBlocker) {
  showBlocker = onBlocker;
  startSpecies();
  comment.addEventListener("input", () => submitSoon(commentStep(comment.value)));
  fieldsRead.addEventListener("change", () => {
    if (fieldsRead.validity.valid) changingFields = changeFields(fieldsRead.valueAsNumber);
  });
  byId("second-look-open").addEventListener("click", lookCloser);
  byId("count-choices").addEventListener("change", render);
  byId("sign-form").addEventListener("submit", sign);
  byId("preliminary-form").addEventListener("submit", sendPreliminary);
  dialog.addEventListener("input", () => (byId("sign-error").hidden = true));
  dialog.addEventListener("keydown", onKey);
  onChange(onStoreChange);
}

export const handOver = () => onceSaved(() => byId("hand-over", HTMLFormElement).submit());

const chosenCount = () => inputsIn(byId("count-choices")).find((input) => input.checked)?.value;

/** @param {number} fields */
const saveFields = (fields) => submit(countStep("thick_count", { ...countOf("thick"), fields }));

/** @param {number} fields Enough of them turn the review into a second look. */
async function changeFields(fields) {
  const asks = () => JSON.stringify([store.review.blockers, store.review.second_look]);
  const before = asks();
  saveFields(fields);
  if (!((await settle()) && (await reload()).ok && dialog.open) || asks() === before) return;
  present(store.review);
  dialog.scrollTop = 0;
}

function saveClaim() {
  const fields = claimed?.thick_count?.fields;
  if (fields > countOf("thick").fields) saveFields(fields);
}

async function lookCloser() {
  dialog.close();
  saveClaim();
  await settle();
  showBlocker({ code: "undecided", field_id: null });
}

/** What stands in the way. A second look does not: signing answers it. */
function blockers() {
  return (claimed ?? store.review).blockers.filter(({ code }) => code !== "undecided" || !secondLook.cells.length);
}

/** @param {ApiReview} review */
function present(review) {
  shown = summary();
  showSecondLook(review, render);
  dialog.classList.toggle("wide", secondLook.cells.length > 0);
  renderLists(review);
  render();
}

/** Whether the thick film has photos, in which nothing was found, and no count that found any. */
function needsEyepiece() {
  const { thick } = store.finding.films;
  const hasPhotos = [...store.fields.values()].some((field) => field.film === "thick");
  return hasPhotos && setup.diagnostic && !countOf("thick").stated && !thick?.asexual && !thick?.gametocytes;
}

/**
 * Open the dialog on a fresh copy of the review, so that it names the slide's present patient.
 * `fields` is a number of thick-film fields that the reader says they read without tallying them.
 */
export async function openSigning({ preliminary = false, fields = 0 } = {}) {
  if (!(await settle())) return outbox.trouble?.kind === "clash" ? decideClashes() : toast(text.saveFirst, "warning");
  byId("finish").setAttribute("aria-busy", "true");
  const { ok } = await reload();
  const isClaim = ok && fields > countOf("thick").fields && store.finding.outcome !== "positive";
  const preview = isClaim ? await call(`${urls.review}?fields_read=${fields}`) : null;
  byId("finish").removeAttribute("aria-busy");
  if (!ok || preview?.ok === false) return toast(text.unreachable, "warning");
  if (document.querySelector("dialog[open]") || outbox.entries.length) return;
  if (store.review.finished_at && !preliminary) return;
  [claimed, sawOtherReaders] = [preview?.body ?? null, false];
  comment.value = store.reading.comment;
  fieldsRead.value = String(store.reading.thick_count?.fields ?? "");
  present(claimed ?? store.review);
  byId("sign-error").hidden = true;
  byId("preliminary").toggleAttribute("open", preliminary);
  dialog.showModal();
  document.dispatchEvent(new Event("smearlab:signing"));
  focusFirst([
    preliminary && byId("preliminary-told"),
    dialog.querySelector("#sign-blockers button"),
    !store.reading.species.length && speciesBoxes[0],
  ]);
  // On a phone the focus may lie far down, and the patient and finding must be read first.
  if (!preliminary) dialog.scrollTop = 0;
}

/** @param {(Element | false | null)[]} [preferred] */
function focusFirst(preferred = []) {
  const rest = ["reason", "fields-read", "told", "sign-next", "sign-confirm", "sign-back"].map((id) => byId(id));
  const targets = /** @type {HTMLElement[]} */ ([...preferred, ...rest]);
  targets.find((target) => target && target.offsetParent)?.focus();
}

/** What the signer was shown. A colleague's changes must be looked at, even if the count is the same. */
function summary() {
  const { revision, patient, count_choices, finished_at } = store.review;
  return JSON.stringify([store.outsideChanges, revision, patient, count_choices, finished_at]);
}

function onStoreChange() {
  if (!dialog.open) return;
  if (summary() === shown) return render();
  dialog.close();
  if (!store.review.finished_at) toast(text.changed, "warning");
}

/** @param {string[]} lines */
const items = (lines) => lines.map((line) => element("li", {}, line));

/** @param {ApiReview} review Each reason is said once, but a photo with a finding has a line of its own. */
function rejections(review) {
  const rejected = review.field_verdicts.filter((field) => field.verdict === "rejected");
  const kindOf = (/** @type {Field} */ field) => (field.parasites || field.unsure ? field.id : field.reason);
  return [...new Set(rejected.map(kindOf))].map((kind) => {
    const alike = rejected.filter((field) => kindOf(field) === kind);
    const number = alike.map((field) => field.number).join(", ");
    const undecided = alike.reduce((sum, field) => sum + field.undecided, 0);
    const reason = names[alike[0].reason ?? ""];
    return fill(alike.length > 1 ? text.rejectedFields : text.rejectedField, { ...alike[0], number, undecided, reason });
  });
}

/** @param {ApiReview} review */
function renderLists(review) {
  const cautions = isFieldCheck ? [] : [...outbox.notices, ...review.cautions, ...rejections(review)];
  const patient = byId("patient")?.textContent ?? review.patient;
  setText(byId("sign-subject"), review.patient ? fill(text.subject, { ...review, patient }) : "");
  byId("sign-cautions").replaceChildren(...items(cautions), ...reminders());
  byId("sign-blockers").replaceChildren(...(confirms ? blockers().map(blockerItem) : []));
  const proposer = confirms && review.species.length ? review.species_proposed_by : null;
  setText(byId("species-proposer"), proposer ? fill(text.speciesProposed, { name: proposer }) : "");

  // None is chosen beforehand, so that no count is outranked by default.
  const counts = (confirms ? review.count_choices : []).map(({ id, text: words, urgent }) => {
    const badge = element("span", { className: "badge urgent", hidden: !urgent }, text.urgent);
    const made = choice({ name: "count", value: id }, element("span", {}, words, " ", badge));
    made.firstElementChild?.setAttribute("form", "sign-form");
    return made;
  });
  byId("count-choices").replaceChildren(...counts);
  byId("counts").hidden = !counts.length;
}

function render() {
  const { review } = store;
  const finding = claimed?.finding ?? store.finding;
  const positive = finding.outcome === "positive" && !isFieldCheck;
  const canFinish = !store.locked && !(confirms && blockers().length);
  const signable = canFinish && confirms;
  const { urgent } = review.count_choices.find(({ id }) => id === chosenCount()) ?? finding;
  // A slide that is half read must not look clear.
  const isSettled = !isFieldCheck && (positive || !blockers().length);
  byId("sign-finding").className = `finding ${isSettled ? finding.tone : ""}`;
  setText(byId("sign-headline"), isFieldCheck ? text.signCheck : isSettled ? finding.headline : text.noneYet);
  byId("sign-urgent").hidden = !(positive && urgent && setup.diagnostic);
  byId("sign-details").replaceChildren(...items(isSettled ? finding.details : []));
  // Until the signer chooses, the slide has no one density.
  byId("sign-details").classList.toggle("disputed", review.count_choices.length > 0);
  fieldsRead.required = confirms && !store.locked && !claimed && needsEyepiece();
  byId("fields-read-field").hidden = !fieldsRead.required;
  byId("species").hidden = !positive;
  for (const id of ["species", "stages", "comment"]) byId(id).toggleAttribute("disabled", store.locked);
  const isFromPhotos = countCells((cell) => cell.parasite) > 0;
  renderSpecies(isFromPhotos);
  byId("preliminary").hidden = !(positive && confirms && setup.diagnostic);
  byId("told-field").hidden = !(signable && urgent && setup.diagnostic);

  // A tally has its own count of gametocytes. In photos, one with no stage passes for asexual.
  const asks = signable && positive && isFromPhotos;
  const [question, answer] = finding.has_gametocytes
    ? [text.gametocytesMarked, text.signWith]
    : [text.gametocytesNone, text.signWithout];
  byId("gametocyte-question").hidden = !asks;
  setText(byId("gametocyte-question"), question);
  setText(byId("sign-back"), asks ? text.backToMark : text.back);
  const isLooking = secondLook.cells.length > 0;
  setText(byId("sign-confirm"), !confirms ? text.handOver : asks ? answer : isLooking ? text.noneOfThese : text.sign);
  setText(byId("sign-next"), isLooking ? text.noneOfTheseNext : text.signNext);
  Object.assign(byId("sign-confirm"), { hidden: !canFinish, disabled: !canFinish });
  const offersNext = signable && !asks && Boolean(urls.next);
  Object.assign(byId("sign-next"), { hidden: !offersNext, type: offersNext ? "submit" : "button" });
  for (const id of ["sign-confirm", "sign-next"]) byId(id).setAttribute("aria-disabled", String(!secondLook.isSeen));
  byId("sign-confirm").classList.toggle("primary", !offersNext);
}

/** These never block signing. A lab that is new to the model has parasites among its doubtful cells. */
function reminders() {
  if (!confirms || store.review.blockers.length || store.review.second_look) return [];
  const { doubtful, counted } = groups();
  const isUnseen = (/** @type {typeof doubtful} */ cells) => cells.length > 0 && !cells.some((cell) => cell.confirmed);
  const restsOnThem = store.finding.density_from === "thick" && store.finding.films.thick?.method === "photos";
  const due = [
    { code: "counted", message: text.whiteCellsUnseen, isDue: isUnseen(counted) && restsOnThem && store.finding.per_ul },
    { code: "doubtful", message: text.doubtfulUnseen, isDue: isUnseen(doubtful) && !store.review.paged },
  ];
  return due.filter(({ isDue }) => isDue).map(({ code, message }) => blockerItem({ code, message, field_id: null }));
}

/** @param {Blocker} blocker */
function blockerItem(blocker) {
  const button = element("button", { className: "link" }, text.show);
  button.addEventListener("click", () => {
    dialog.close();
    showBlocker(blocker);
  });
  const flagged = [...store.fields.values()].filter((field) => blocker.code === "flagged" && statusOf(field) === "flagged");
  const warnings = new Set(flagged.flatMap((field) => field.warnings.map((warning) => warning.name)));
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

/** @param {string} id An input's. Gives nothing unless it is on show and filled in. */
function typed(id) {
  const input = byId(id, HTMLInputElement);
  return (input?.offsetParent && input.value.trim()) || undefined;
}

/** @param {SubmitEvent} event */
async function sign(event) {
  event.preventDefault();
  // Fields that were typed just now may bring a second look.
  await changingFields;
  if (!dialog.open || !requireSecondLook()) return;
  saveClaim();
  if (!confirms) return handOver();
  dismissSecondLook();
  const signed = await finish("sign", {
    gametocytes_seen: store.finding.has_gametocytes,
    count: chosenCount(),
    reason: typed("reason"),
    told: typed("told"),
    overrule_readers: sawOtherReaders,
  });
  if (signed && event.submitter?.id === "sign-next") byId("next", HTMLFormElement).submit();
  else if (signed) location.assign(urls.done);
}

/** @param {SubmitEvent} event */
async function sendPreliminary(event) {
  event.preventDefault();
  const result = await finish("preliminary", { told: typed("preliminary-told") });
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
  const isReady = (await settle()) && dialog.open;
  const seen = { version: store.version, revision: store.review.revision };
  const answer = isReady ? await call(`${urls.review}${endpoint}/`, { ...seen, ...answers }) : null;
  if (answer?.ok) return answer.body;
  // The slide may have changed, or the signature may have arrived although its answer did not.
  if (answer && answer.status !== 400) await reload();
  if (answer && endpoint === "sign" && store.review.finished_by === setup.user) return {};
  busy = false;
  sawOtherReaders ||= answer?.body.code === "readers_differ";
  const why = answer && (isSignedOut(answer) ? text.signedOut : (answer.body.detail ?? text.unreachable));
  const message = why ?? outbox.trouble?.message ?? text.changed;
  if (!dialog.open) toast(message, "warning");
  setText(byId("sign-error"), message);
  byId("sign-error").hidden = false;
  byId("sign-error").scrollIntoView({ block: "nearest" });
  return null;
}
