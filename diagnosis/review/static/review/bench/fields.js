// The strip of fields, what is wrong with the one on show, and having it analysed again.

/** @import { Field } from "../client/types" */

import { all, byId, closestTo, element, fill, flagItem, setText } from "../../diagnosis/dom.js";
import { call } from "../../diagnosis/server.js";
import { reload } from "../client/api.js";
import { buttonsFor } from "../client/controls.js";
import { showField, shownField } from "./cursor.js";
import { forgetHistory, settle } from "../client/outbox.js";
import { confirms, isFieldCheck, names, setup, text, urlOf } from "../client/setup.js";
import { cellsOf, onChange, statusOf, store } from "../client/store.js";

/** @type {Record<string, string>} */
const SIGNS = { rejected: "×", checked: "✓", flagged: "!", failed: "!", waiting: "…" };
const FILM_WARNINGS = ["unknown_film", "not_thin_smear", "not_thick_film"];
const strip = byId("strip");
/** @param {string} command */
const button = (command) => buttonsFor(command)[0];
let stripSignature = "";
let fieldSignature = "";

export function startFields() {
  strip.addEventListener("click", (event) => {
    const field = store.fields.get(Number(closestTo(event, "button")?.dataset.id));
    if (field) showField(field);
  });
  onChange(render);
}

// A cross-check or practice reads photos as they were signed.
export const mayChangeFilm = setup.diagnostic || isFieldCheck;

/** @param {Field} field Such a photo is kept only by saying which film it shows. */
export const asksForFilm = (field) => field.warnings.some(({ code }) => FILM_WARNINGS.includes(code));

/**
 * Have a photo analysed as the other film, after asking if that costs anyone's work.
 * @param {Field} field
 */
export async function changeFilm(field) {
  const isLabelled = cellsOf(field).some((cell) => cell.source !== "model");
  const question = setup.kind === "first" ? isLabelled && text.labelsLost : text.signedAgain;
  if (question && !confirm(question)) return "";
  return analyseAgain(field, "film", { film: field.film === "thin" ? "thick" : "thin" });
}

/**
 * Gives what went wrong, or "".
 * @type {(field: Field, endpoint: string, data: object) => Promise<string>}
 */
export async function analyseAgain(field, endpoint, data) {
  if (!(await settle())) return text.saveFirst;
  const answer = await call(`${urlOf("field", field.id)}${endpoint}/`, data);
  if (!answer.ok) return answer.body.detail ?? text.unreachable;
  forgetHistory();
  await reload();
  return "";
}

/** @param {number} direction */
export function stepField(direction) {
  const fields = [...store.fields.values()];
  const next = fields.at((fields.findIndex((field) => field === shownField()) + direction) % fields.length);
  if (next) showField(next);
}

function render() {
  const fields = [...store.fields.values()];
  const field = shownField();
  const status = field ? statusOf(field) : "";
  const hadFocus = strip.contains(document.activeElement);
  const chips = fields.map((each) => `${each.id}${each.film}${statusOf(each)}`).join();
  const shown = JSON.stringify([chips, field?.id, field && store.verdicts[field.id]]);
  if (chips !== stripSignature) renderStrip(fields);
  if (shown !== fieldSignature) renderField(field, status, hadFocus);
  [stripSignature, fieldSignature] = [chips, shown];
}

/** @param {Field[]} fields */
function renderStrip(fields) {
  strip.replaceChildren(...fields.map(chip));
  const attention = fields.filter((field) => ["flagged", "failed"].includes(statusOf(field))).length;
  setText(byId("fields-attention"), `! ${attention}`);
  byId("fields-attention").hidden = !attention;
}

/** @type {(field: Field | null, status: string, hadFocus: boolean) => void} */
function renderField(field, status, hadFocus) {
  // The strip is one stop for Tab; B and N reach the other fields.
  for (const before of all("[aria-current]", HTMLElement, strip)) {
    before.tabIndex = -1;
    before.removeAttribute("aria-current");
  }
  const current = /** @type {HTMLElement | null} */ (strip.querySelector(`[data-id="${field?.id}"]`));
  if (current) {
    current.tabIndex = 0;
    current.setAttribute("aria-current", "true");
    strip.scrollLeft = current.offsetLeft - strip.clientWidth / 2;
    if (hadFocus) current.focus();
  }
  byId("field-notes").replaceChildren(...(field ? notesOn(field, status) : []));
  button("otherFilm").hidden = !mayChangeFilm || field?.status !== "done" || Boolean(field.photo_deleted_at);
  setText(button("otherFilm"), field?.film === "thin" ? text.becomesThick : text.becomesThin);
  button("retry").hidden = status !== "failed";
  button("keep").hidden = status !== "rejected" && !(confirms && status === "flagged");
  button("reject").hidden = !field || status === "rejected";
  button("check").hidden = !confirms || field?.status !== "done" || status === "rejected";
  button("check").setAttribute("aria-pressed", String(status === "checked"));
}

/** @param {Field} field */
function chip(field) {
  const status = statusOf(field);
  const name = [fill(text.field, field), names[field.film], names[status], ...field.warnings.map((each) => each.name)].filter(Boolean);
  const made = element("button", { className: status, tabIndex: -1 }, `${field.number}${SIGNS[status] ?? ""}`);
  made.dataset.id = String(field.id);
  made.title = name.join(", ");
  made.setAttribute("aria-label", made.title);
  return made;
}

/** @type {(field: Field, status: string) => HTMLElement[]} */
function notesOn(field, status) {
  const notes = field.warnings.map((warning) => flagItem(warning));
  if (field.failure) notes.push(flagItem({ name: names.failed, advice: field.failure }, "danger"));
  if (field.photo_deleted_at) notes.push(element("li", {}, text.photoDeleted));
  if (status === "waiting") notes.push(flagItem({ name: names.waiting, advice: "" }, "info"));
  if (status === "rejected") {
    const advice = names[store.verdicts[field.id]?.reason ?? ""];
    notes.unshift(flagItem({ name: names.rejected, advice }, "danger"));
  }
  return notes;
}
