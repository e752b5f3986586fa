// The strip of fields, and what is wrong with the one on show.

import { byId, element, fill, flagItem, setText } from "../../diagnosis/dom.js";
import { showField, shownField } from "./cursor.js";
import { confirms, text } from "./setup.js";
import { onChange, store, verdictOf } from "./store.js";

const SIGNS = { rejected: "×", checked: "✓", flagged: "!", failed: "!", waiting: "…" };
const strip = byId("strip");
const button = (command) => document.querySelector(`.field-pane [data-command=${command}]`);
let rendered = "";

export function startFields() {
  strip.addEventListener("click", (event) => {
    const id = event.target.closest("button")?.value;
    if (id) showField(store.fields.get(Number(id)));
  });
  onChange(render);
}

export function standingOf(field) {
  const verdict = verdictOf(field);
  if (verdict) return verdict;
  if (field.status !== "done") return field.status === "failed" ? "failed" : "waiting";
  return field.warnings.length ? "flagged" : "";
}

export function needAttention() {
  return [...store.fields.values()].filter((f) => ["flagged", "failed"].includes(standingOf(f)));
}

export function namesOfWarnings(field) {
  return field.warnings.map((warning) => warning.name);
}

export function stepField(direction) {
  const fields = [...store.fields.values()];
  if (fields.length) showField(fields.at((fields.indexOf(shownField()) + direction) % fields.length));
}

function render() {
  const fields = [...store.fields.values()];
  const field = shownField();
  const signature = JSON.stringify([field?.id, store.verdicts, fields.map((f) => [f.id, f.status])]);
  if (signature === rendered) return;
  rendered = signature;

  const hadFocus = strip.contains(document.activeElement);
  strip.replaceChildren(...fields.map((each) => chip(each, each === field)));
  const current = strip.querySelector("[aria-current]");
  if (current) strip.scrollLeft = current.offsetLeft - strip.clientWidth / 2;
  if (hadFocus) current?.focus();

  const attention = needAttention().length;
  setText(byId("fields-attention"), `! ${attention}`);
  byId("fields-attention").hidden = !attention;

  const standing = field ? standingOf(field) : "";
  byId("field-notes").replaceChildren(...(field ? notesOn(field, standing) : []));
  button("retry").hidden = standing !== "failed";
  button("keep").hidden = standing !== "rejected" && !(confirms && standing === "flagged");
  button("reject").hidden = !field || standing === "rejected";
  button("check").hidden = !confirms || field?.status !== "done" || standing === "rejected";
  button("check").setAttribute("aria-pressed", standing === "checked");
}

function chip(field, isCurrent) {
  const standing = standingOf(field);
  const said = text.verdicts[standing] ?? text[standing];
  const name = [fill(text.field, field), said, ...namesOfWarnings(field)].filter(Boolean);
  const label = `${field.number}${SIGNS[standing] ?? ""}`;
  const made = element("button", { value: field.id, className: standing }, label);
  made.title = name.join(", ");
  made.setAttribute("aria-label", made.title);
  // One stop for Tab; B and N reach the others.
  made.tabIndex = isCurrent ? 0 : -1;
  if (isCurrent) made.setAttribute("aria-current", "true");
  return made;
}

function notesOn(field, standing) {
  const notes = field.warnings.map((warning) => flagItem(warning));
  if (field.failure) notes.push(flagItem({ name: text.failed, advice: field.failure }, "danger"));
  if (standing === "waiting") notes.push(flagItem({ name: text.waiting, advice: "" }, "info"));
  if (standing === "rejected") {
    const advice = text.reasons[store.verdicts[field.id].reason];
    notes.push(flagItem({ name: text.verdicts.rejected, advice }, "danger"));
  }
  return notes;
}
