// The dialog that sets the reviewer's changes beside a colleague's, for a decision on each.

/** @import { Clash, Mark } from "./types" */

import { byId, element, fill } from "../../diagnosis/dom.js";
import { ask, choice } from "./controls.js";
import { findClashes, findingsIn, isFinding, netEdits, resolve, stepsFor } from "./merge.js";
import { outbox, replaceWith } from "./outbox.js";
import { drawCell } from "./pictures.js";
import { confirms, names, text } from "./setup.js";
import { cellsAt, fieldIdOf, isConfirmed, onChange, saved, store } from "./store.js";

const dialog = byId("clash-dialog", HTMLDialogElement);
/** @type {object | null} */
let offeredFor = null;

/** Open the dialog as soon as there is a clash. This suits only a reader who looks at the screen. */
export function offerClashes() {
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
  const choices = new FormData(byId("clash-form", HTMLFormElement));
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
  const side = (/** @type {string} */ value, /** @type {string} */ who, /** @type {string} */ what) => {
    const disabled = value === "mine" && !confirms && !clash.twin && isConfirmed(clash.theirs);
    const words = element("span", {}, element("small", {}, who), element("strong", {}, what));
    return choice({ name: `clash-${place}`, value, disabled }, words);
  };
  const pictures = cellsAt(refs).slice(0, 3).map((cell) => {
    const canvas = element("canvas");
    drawCell(canvas, cell).catch(() => {});
    return canvas;
  });
  const choices = [side("mine", text.you, mine), side("theirs", author ?? text.colleague, theirs)];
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
 * @returns {{title: string, refs: string[], mine: string, theirs: string, author?: string | null}}
 */
function describe({ part, key, mine, theirs, twin }, findings) {
  if (part === "reading") {
    const inWords = key === "comment" ? (/** @type {string} */ comment) => comment || "–" : answerInWords;
    return { title: names[key], refs: [], mine: inWords(mine), theirs: inWords(theirs) };
  }
  const id = fieldIdOf(key);
  const title = fill(text.field, store.fields.get(id) ?? {});
  const { author } = saved.cells.get(twin ?? key) ?? {};
  if (twin) {
    const [another, same] = [fill(text.anotherCell, { label: markInWords(mine) }), fill(text.sameCell, { label: markInWords(theirs) })];
    return { title, refs: [key, twin], mine: another, theirs: same, author };
  }
  if (part === "labels") return { title, refs: [key], mine: markInWords(mine), theirs: markInWords(theirs), author };
  const refs = [...new Set([...findings.filter((ref) => fieldIdOf(ref) === id), ...findingsIn(id).map((cell) => cell.id)])];
  const inWords = (/** @type {import("./types").Verdict | null} */ verdict) => {
    if (verdict?.name === "rejected") return `${names.rejected}: ${names[verdict.reason]}`;
    const kept = fill(text.keepField, { n: refs.length });
    return verdict?.name === "checked" ? `${names.checked}. ${kept}` : kept;
  };
  return { title, refs, mine: inWords(mine), theirs: inWords(theirs) };
}

/** @param {Mark | null} mark */
function markInWords(mark) {
  return mark && mark.source !== "model" ? names[mark.stage || mark.name] : text.noLabel;
}

/**
 * Species, stages or a count.
 * @param {any} value
 * @returns {string}
 */
function answerInWords(value) {
  if (typeof value === "number") return String(value);
  if (typeof value === "string") return names[value];
  const parts = Array.isArray(value)
    ? value.map(answerInWords)
    : Object.entries(value ?? {})
        .filter(([, inner]) => inner || inner === 0)
        .map(([name, inner]) => `${names[name]}: ${answerInWords(inner)}`);
  return parts.join(Array.isArray(value) ? ", " : "\n") || "–";
}
