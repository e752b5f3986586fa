// The dialog with one cell's four maps beside the plain cell, and where they agree.

/** @import { Cell } from "../review/client/types" */

import { chosenCell } from "../review/bench/cursor.js";
import { cropOf } from "../review/client/pictures.js";
import { text as benchText } from "../review/client/setup.js";
import { announce } from "../review/client/store.js";
import { toast } from "../review/client/toast.js";
import { all, byId, contextOf, fill } from "../diagnosis/dom.js";
import { comparisonsOf, explanationOf } from "./asking.js";
import { layOver } from "./painting.js";
import { methods, text } from "./setup.js";
import { UNRELIABLE, show, verdictOn, wasSeenByModels } from "./verdicts.js";

const dialog = byId("maps-dialog", HTMLDialogElement);
const percent = new Intl.NumberFormat(document.documentElement.lang, { style: "percent" });
/** @type {Cell | null} */
let cell = null;

export const cellInDetail = () => (dialog.open ? cell : null);

export function startDetail() {
  dialog.addEventListener("change", announce);
  dialog.addEventListener("close", announce);
  const slider = byId("map-opacity", HTMLInputElement);
  const setOpacity = () => dialog.style.setProperty("--map-opacity", `${slider.value}%`);
  slider.addEventListener("input", setOpacity);
  setOpacity();
}

export async function openDetail() {
  const chosen = (cell = chosenCell());
  if (!cell || !wasSeenByModels(cell)) return toast(cell ? text.added : text.chooseCell, "warning");
  const photos = all(".photo", HTMLCanvasElement, dialog).map((canvas) => contextOf(canvas));
  for (const context of photos) context.clearRect(0, 0, context.canvas.width, context.canvas.height);
  dialog.showModal();
  announce();
  const crop = await cropOf(cell).catch(() => toast(benchText.photoFailed, "warning"));
  if (!crop || cell !== chosen) return;
  for (const context of photos) {
    context.drawImage(...crop, 0, 0, context.canvas.width, context.canvas.height);
  }
}

export function renderDetail() {
  if (!dialog.open || !cell) return;
  const { ref } = cell;
  const explanations = methods.map((method) => explanationOf(ref, method));
  const drawn = explanations.find((each) => each?.map)?.map;
  const score = drawn && fill(text.score, { p: percent.format(drawn.classifier_score) });
  show(byId("maps-score"), { words: score });
  byId("maps-dialog-retry").hidden = !explanations.some((each) => each?.error);

  for (const figure of all("[data-method]", HTMLElement, dialog)) {
    const explanation = explanationOf(ref, String(figure.dataset.method));
    fillIn(figure, explanation?.map?.picture, drawn?.square, verdictOn(explanation));
  }
  const k = Number(all("[name=k]:checked", HTMLInputElement, dialog)[0].value);
  for (const figure of all("[data-pair]", HTMLElement, dialog)) {
    const { pair, kind } = figure.dataset;
    const found = comparisonsOf(ref).find((c) => c.k === k && c.methods.join(" ") === pair);
    const verdict = found ? (found.reliable ? {} : UNRELIABLE) : { words: text.needsBoth };
    fillIn(figure, found?.[String(kind)], drawn?.square, verdict);
  }
}

/** @type {(figure: HTMLElement, picture: HTMLCanvasElement | undefined, square: number[] | undefined, verdict: import("./types").Verdict) => void} */
function fillIn(figure, picture, square, verdict) {
  if (cell) layOver(all(".heat", HTMLCanvasElement, figure)[0], cell, picture, square);
  figure.toggleAttribute("data-drawn", Boolean(picture));
  show(all(".verdict", HTMLElement, figure)[0], verdict);
}
