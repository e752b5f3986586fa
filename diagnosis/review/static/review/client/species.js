// The species in the signing dialog, and the stages of each in a mixed infection.

import { byId } from "../../diagnosis/dom.js";
import { inputsIn } from "./controls.js";
import { speciesStep } from "./merge.js";
import { submit } from "./outbox.js";
import { store } from "./store.js";

export const speciesBoxes = inputsIn(byId("species"));
const stageRows = [...byId("stages").querySelectorAll("fieldset")];

export function startSpecies() {
  for (const box of [...speciesBoxes, ...inputsIn(byId("stages"))]) {
    box.addEventListener("change", () => save(box));
  }
}

/** @param {boolean} isFromPhotos */
export function renderSpecies(isFromPhotos) {
  const { species, stages } = store.reading;
  for (const box of speciesBoxes) box.checked = species.includes(box.value);
  for (const row of stageRows) {
    const seen = stages[row.name] ?? [];
    // With one species in photos, the cells' own labels give the stages.
    row.hidden = !species.includes(row.name) || (isFromPhotos && species.length < 2 && !seen.length);
    for (const box of inputsIn(row)) box.checked = seen.includes(box.value);
  }
  byId("stages").hidden = byId("species").hidden || stageRows.every((row) => row.hidden);
}

/** @param {HTMLInputElement} changed */
function save(changed) {
  /** @param {HTMLInputElement} box */
  const fits = (box) => box === changed || ![box.value, changed.value].includes("undetermined");
  /** @param {HTMLInputElement[]} boxes */
  const chosen = (boxes) => boxes.filter((box) => box.checked).map((box) => box.value);
  const stages = Object.fromEntries(stageRows.map((row) => [row.name, chosen(inputsIn(row))]));
  submit(speciesStep(chosen(speciesBoxes.filter(fits)), stages));
}
