// The dialog that sets the reviewer's changes beside a colleague's, for a decision on each.

/** @import { Clash, Mark } from "./types" */

import { byId, element, fill } from "../../diagnosis/dom.js";
import { ask } from "./controls.js";
import { findClashes, isFinding, netEdits, resolve, stepsFor } from "./merge.js";
import { outbox, replaceWith } from "./outbox.js";
import { drawCell } from "./pictures.js";
import { confirms, names, text } from "./setup.js";
import { cellAt, fieldIdOf, isConfirmed, onChange, saved, store } from "./store.js";

const dialog = byId("clash-dialog", HTMLDialogElement);
/** @type {object | null} */
let offeredFor = null;

export function startClashes() {
  onChange(() => {
    if (outbox.trouble?.kind !== "clash" || outbox.trouble === offeredFor) return;
    offeredFor = outbox.trouble;
    decideClashes();
  });
}

export async function decideClashes() {
  if (dialog.open) return;
  const edits = netEdits(outbox.entries);
  const clashes = findClashes(edits);
  const findings = [...edits.labels].filter(([, { mine }]) => isFinding(mine)).map(([ref]) => ref);
  byId("clashes").replaceChildren(...clashes.map((clash, place) => row(clash, place, findings)));
  if (clashes.length && (await ask(dialog)) !== "save") return;
  const choices = new FormData(dialog.querySelector("form"));
  clashes.forEach((clash, place) => resolve(edits, clash, choices.get(`clash-${place}`) === "mine"));
  replaceWith(stepsFor(edits));
}

/**
 * Neither side is chosen beforehand, so that no label is overruled by default.
 * @param {Clash} clash
 * @param {number} place
 * @param {string[]} findings The cells that the reviewer called infected or unsure.
 */
function row(clash, place, findings) {
  const { title, refs, mine, theirs, author } = describe(clash, findings);
  const choice = (/** @type {string} */ value, /** @type {string} */ who, /** @type {string} */ what) => {
    const input = element("input", { type: "radio", name: `clash-${place}`, value, required: true });
    input.disabled = value === "mine" && !confirms && isConfirmed(clash.theirs);
    const words = element("span", {}, element("small", {}, who), element("strong", {}, what));
    return element("label", { className: "check" }, input, words);
  };
  const pictures = refs.map(cellAt).filter(Boolean).slice(0, 3).map((cell) => {
    const canvas = element("canvas");
    drawCell(canvas, cell).catch(() => {});
    return canvas;
  });
  const choices = [choice("mine", text.you, mine), choice("theirs", author ?? text.colleague, theirs)];
  return element(
    "fieldset",
    { className: "clash" },
    element("legend", {}, title),
    element("div", { className: "pictures" }, ...pictures),
    element("div", { className: "choices" }, ...choices),
  );
}

/**
 * @param {Clash} clash
 * @param {string[]} findings
 * @returns {{title: string, refs: string[], mine: string, theirs: string, author?: string}}
 */
function describe({ part, key, mine, theirs }, findings) {
  if (part === "reading") {
    return { title: names[key], refs: [], mine: answerInWords(mine), theirs: answerInWords(theirs) };
  }
  const field = store.fields.get(fieldIdOf(key));
  const title = fill(text.field, field);
  if (part === "labels") {
    const { author } = saved.cells.get(key) ?? {};
    return { title, refs: [key], mine: markInWords(mine), theirs: markInWords(theirs), author };
  }
  const confirmed = [...saved.cells.values()].filter((cell) => isConfirmed(cell) && isFinding(cell));
  const refs = [...new Set([...findings, ...confirmed.map((cell) => cell.id)])].filter(
    (ref) => fieldIdOf(ref) === field.id,
  );
  const inWords = (/** @type {{name: string, reason: string} | null} */ verdict) =>
    verdict?.name === "rejected"
      ? `${names.rejected}: ${names[verdict.reason]}`
      : fill(text.keepField, { n: refs.length });
  return { title, refs, mine: inWords(mine), theirs: inWords(theirs) };
}

/** @param {Mark | null} mark */
function markInWords(mark) {
  return mark && mark.source !== "model" ? names[mark.stage || mark.name] : text.noLabel;
}

/**
 * Species, stages or a manual count.
 * @param {any} value
 * @returns {string}
 */
function answerInWords(value) {
  if (typeof value === "number") return String(value);
  if (typeof value === "string") return names[value];
  const parts = Array.isArray(value)
    ? value.map(answerInWords)
    : Object.entries(value ?? {}).map(([name, inner]) => `${names[name]}: ${answerInWords(inner)}`);
  return parts.join(", ") || "–";
}
