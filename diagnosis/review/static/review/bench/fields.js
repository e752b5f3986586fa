// The strip of fields, and what is wrong with the one on show.

/** @import { Field } from "../client/types" */

import { all, byId, closestTo, element, fill, flagItem, setText } from "../../diagnosis/dom.js";
import { buttonsFor } from "../client/controls.js";
import { showField, shownField } from "./cursor.js";
import { confirms, names, text } from "../client/setup.js";
import { onChange, standingOf, store } from "../client/store.js";

/** @type {Record<string, string>} */
const SIGNS = { rejected: "×", checked: "✓", flagged: "!", failed: "!", waiting: "…" };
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

export function needAttention() {
  return [...store.fields.values()].filter((f) => ["flagged", "failed"].includes(standingOf(f)));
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
  const standing = field ? standingOf(field) : "";
  const hadFocus = strip.contains(document.activeElement);
  const chips = fields.map((each) => `${each.id}${each.film}${standingOf(each)}`).join();
  const shown = JSON.stringify([chips, field?.id, field && store.verdicts[field.id]]);
  if (chips !== stripSignature) renderStrip(fields);
  if (shown !== fieldSignature) renderField(field, standing, hadFocus);
  [stripSignature, fieldSignature] = [chips, shown];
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
  made.title = name.join(", ");
  made.setAttribute("aria-label", made.title);
  return made;
}

/** @type {(field: Field, standing: string) => HTMLElement[]} */
function notesOn(field, standing) {
  const notes = field.warnings.map((warning) => flagItem(warning));
  if (field.failure) notes.push(flagItem({ name: names.failed, advice: field.failure }, "danger"));
  if (field.photo_deleted_at) notes.push(element("li", {}, text.photoDeleted));
  if (standing === "waiting") notes.push(flagItem({ name: names.waiting, advice: "" }, "info"));
  if (standing === "rejected") {
    const advice = names[store.verdicts[field.id]?.reason ?? ""];
    notes.unshift(flagItem({ name: names.rejected, advice }, "danger"));
  }
  return notes;
}
