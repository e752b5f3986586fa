// The strip of fields, and what is wrong with the one on show.

/** @import { Field } from "../client/types" */

import { byId, closestTo, element, fill, flagItem, setText } from "../../diagnosis/dom.js";
import { buttonsFor } from "../client/controls.js";
import { showField, shownField } from "./cursor.js";
import { confirms, names, text } from "../client/setup.js";
import { onChange, standingOf, store, verdictOf } from "../client/store.js";

/** @type {Record<string, string>} */
const SIGNS = { rejected: "×", checked: "✓", flagged: "!", failed: "!", waiting: "…" };
const strip = byId("strip");
/** @param {string} command */
const button = (command) => buttonsFor(command)[0];
let stripSignature = "";
let fieldSignature = "";

export function startFields() {
  strip.addEventListener("click", (event) => {
    const id = closestTo(event, "button")?.dataset.id;
    if (id) showField(store.fields.get(Number(id)));
  });
  onChange(render);
}

export function needAttention() {
  return [...store.fields.values()].filter((f) => ["flagged", "failed"].includes(standingOf(f)));
}

/** @param {number} direction */
export function stepField(direction) {
  const fields = [...store.fields.values()];
  if (fields.length) showField(fields.at((fields.indexOf(shownField()) + direction) % fields.length));
}

function render() {
  const fields = [...store.fields.values()];
  const field = shownField();
  const standing = field ? standingOf(field) : "";
  const hadFocus = strip.contains(document.activeElement);
  const all = fields.map((each) => `${each.id}${each.film}${standingOf(each)}`).join();
  const shown = JSON.stringify([all, field?.id, store.verdicts[field?.id]]);
  if (all !== stripSignature) renderStrip(fields);
  if (shown !== fieldSignature) renderField(field, standing, hadFocus);
  [stripSignature, fieldSignature] = [all, shown];
}

/** @param {Field[]} fields */
function renderStrip(fields) {
  strip.replaceChildren(...fields.map(chip));
  const attention = needAttention().length;
  setText(byId("fields-attention"), `! ${attention}`);
  byId("fields-attention").hidden = !attention;
}

/** @type {(field: Field | null, standing: string, hadFocus: boolean) => void} */
function renderField(field, standing, hadFocus) {
  // The strip is one stop for Tab; B and N reach the other fields.
  Object.assign(strip.querySelector("[aria-current]") ?? {}, { tabIndex: -1, ariaCurrent: null });
  const current = /** @type {HTMLElement | null} */ (strip.querySelector(`[data-id="${field?.id}"]`));
  if (current) {
    Object.assign(current, { tabIndex: 0, ariaCurrent: "true" });
    strip.scrollLeft = current.offsetLeft - strip.clientWidth / 2;
    if (hadFocus) current.focus();
  }
  byId("field-notes").replaceChildren(...(field ? notesOn(field, standing) : []));
  button("retry").hidden = standing !== "failed";
  button("keep").hidden = standing !== "rejected" && !(confirms && standing === "flagged");
  button("reject").hidden = !field || standing === "rejected";
  button("check").hidden = !confirms || field?.status !== "done" || standing === "rejected";
  button("check").setAttribute("aria-pressed", String(standing === "checked"));
}

/** @param {Field} field */
function chip(field) {
  const standing = standingOf(field);
  const name = [fill(text.field, field), names[field.film], names[standing], ...field.warnings.map((each) => each.name)].filter(Boolean);
  const made = element("button", { className: standing, tabIndex: -1 }, `${field.number}${SIGNS[standing] ?? ""}`);
  made.dataset.id = String(field.id);
  made.title = made.ariaLabel = name.join(", ");
  return made;
}

/** @type {(field: Field, standing: string) => HTMLElement[]} */
function notesOn(field, standing) {
  const notes = field.warnings.map((warning) => flagItem(warning));
  if (field.failure) notes.push(flagItem({ name: names.failed, advice: field.failure }, "danger"));
  if (field.photo_deleted_at) notes.push(element("li", {}, text.photoDeleted));
  if (standing === "waiting") notes.push(flagItem({ name: names.waiting, advice: "" }, "info"));
  if (standing === "rejected") {
    const advice = names[store.verdicts[field.id].reason];
    notes.unshift(flagItem({ name: names.rejected, advice }, "danger"));
  }
  return notes;
}
