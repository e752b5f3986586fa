// The dialog for typed totals.

import { byId, setText } from "../../diagnosis/dom.js";
import { request } from "../../diagnosis/server.js";
import { reload } from "../../review/client/api.js";
import { FILMS } from "../../review/client/counting.js";
import { settle } from "../../review/client/outbox.js";
import { limits, text, urls } from "../../review/client/setup.js";
import { countOf } from "../../review/client/store.js";
import { setCount } from "./counts.js";

/** @param {import("../../review/client/types").FilmName} film */
export function typeTotals(film) {
  const dialog = byId("totals", HTMLDialogElement);
  const inputs = Object.keys(FILMS[film].empty).map((name) => ({ name, input: byId(`${film}-${name}`, HTMLInputElement) }));
  byId("totals-form", HTMLFormElement).reset();
  for (const { name, input } of inputs) {
    Object.assign(input, { value: countOf(film)[name] || "", max: limits[name] ?? limits.cells });
  }
  showError("");
  dialog.onsubmit = async (event) => {
    event.preventDefault();
    const typed = Object.fromEntries(inputs.map(({ name, input }) => [name, Number(input.value)]));
    if (typed.asexual + typed.gametocytes > typed.red_cells) return showError(text.tooFewCells);
    setCount(film, { ...countOf(film), ...typed });
    settle();
    if (await saveMeasuredCount()) dialog.close();
  };
  dialog.showModal();
}

/** @param {string} message */
function showError(message) {
  setText(byId("totals-error"), message);
  byId("totals-error").hidden = !message;
}

/** Store the patient's white cell count on the slide, and say whether it is there. */
async function saveMeasuredCount() {
  const input = byId("measured", HTMLInputElement);
  if (!input || input.value === input.defaultValue) return true;
  await settle();
  const answer = await request("PATCH", urls.slide, { data: { white_cells_per_ul: Number(input.value) || null } });
  showError(answer.ok ? "" : (answer.body.detail ?? text.unreachable));
  if (!answer.ok) return false;
  input.defaultValue = input.value;
  await reload();
  return true;
}
