// The dialog for a thin film that was counted at the microscope.

import { byId } from "../../diagnosis/dom.js";
import { ask, inputsIn } from "./controls.js";
import { manualCountStep } from "./merge.js";
import { submit } from "./outbox.js";
import { text } from "./setup.js";
import { store } from "./store.js";

const dialog = byId("manual-dialog", HTMLDialogElement);

export async function askManualCount() {
  if (!dialog) return;
  const inputs = inputsIn(dialog);
  const [redCells, asexual, gametocytes] = inputs;
  const typed = () => ({
    red_cells: redCells.valueAsNumber,
    asexual: asexual.valueAsNumber,
    gametocytes: gametocytes.valueAsNumber,
  });
  // Checked here as well as on the server, so that the dialog stays open with what was typed.
  const validate = () => {
    const count = typed();
    redCells.setCustomValidity(count.asexual + count.gametocytes > count.red_cells ? text.tooManyInfected : "");
  };
  for (const input of inputs) input.value = store.reading.manual_count?.[input.name] ?? "";
  dialog.oninput = validate;
  validate();
  const choice = await ask(dialog);
  if (choice) submit(manualCountStep(choice === "save" ? typed() : null));
}

export function countFromPhotos() {
  submit(manualCountStep(null));
}
