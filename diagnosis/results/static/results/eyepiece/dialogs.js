// The dialogs for typed totals and for an answer that was changed elsewhere.

import { all, byId, element, setText } from "../../diagnosis/dom.js";
import { request } from "../../diagnosis/server.js";
import { FILMS } from "./counting.js";
import { limits, rules, text, urls } from "./setup.js";

/** @typedef {import("./draft.js").Draft} Draft */

const ASSUMED_WHITE_CELLS_PER_UL = 8000;

export function showMessage(id, message) {
  setText(byId(id), message ?? "");
  byId(id).hidden = !message;
}

export function showList(id, lines) {
  byId(id).replaceChildren(...lines.map((line) => element("li", {}, line)));
}

/**
 * @param {Draft} draft
 * @param {string} film
 */
export function typeTotals(draft, film) {
  const dialog = byId("totals", HTMLDialogElement);
  const names = Object.keys(FILMS[film].empty);
  const input = (name) => byId(`${film}-${name}`, HTMLInputElement);
  byId("totals-form", HTMLFormElement).reset();
  for (const name of names) {
    input(name).value = String(draft.get(film)[name] || "");
    input(name).max = String(limits[name] ?? limits.cells);
  }
  showMessage("totals-error", "");
  dialog.onsubmit = async (event) => {
    event.preventDefault();
    const count = Object.fromEntries(names.map((name) => [name, Number(input(name).value)]));
    if (count.asexual + count.gametocytes > count.red_cells) {
      return showMessage("totals-error", text.tooFewCells);
    }
    draft.set(film, count);
    const refusal = await saveMeasuredCount();
    showMessage("totals-error", refusal);
    if (refusal) return;
    dialog.close();
    await draft.save({ reload: true });
  };
  dialog.showModal();
}

/** Store the patient's white cell count on the slide. Resolves to the reason if that fails. */
async function saveMeasuredCount() {
  const input = byId("measured", HTMLInputElement);
  if (!input || input.value === input.defaultValue) return "";
  const measured = Number(input.value) || null;
  const answer = await request("PATCH", urls.slide, { data: { white_cells_per_ul: measured } });
  if (!answer.ok) return answer.body.detail ?? text.notSent;
  input.defaultValue = input.value;
  rules.thick.cells_per_ul = measured ?? ASSUMED_WHITE_CELLS_PER_UL;
  return "";
}

/** @param {Draft} draft */
export function showClash(draft) {
  const dialog = byId("clash", HTMLDialogElement);
  if (!draft.clash) return dialog.close();
  showList("clash-mine", describe(draft.clash, draft.get(draft.clash)));
  showList("clash-theirs", describe(draft.clash, draft.saved(draft.clash)));
  byId("keep-mine").onclick = () => draft.settle(true);
  byId("keep-theirs").onclick = () => draft.settle(false);
  if (!dialog.open) dialog.showModal();
}

/** An answer as lines of text, in the words of its inputs' labels. */
function describe(name, value) {
  const label = (selector) => all(selector, HTMLInputElement)[0].labels[0].textContent;
  let lines = [value];
  if (name in FILMS) {
    lines = Object.entries(value).map(([total, n]) => `${label(`#${name}-${total}`)}: ${n}`);
  } else if (name === "species") {
    lines = Object.entries(value).map(([species, stages]) =>
      [species, ...stages].map((each) => label(`#species [value="${each}"]`)).join(", "),
    );
  }
  return lines.some(Boolean) ? lines : [text.nothing];
}
