// A label that is scanned into a correction's form fills in its codes.

import { byId } from "../diagnosis/dom.js";
import { listenForLabels } from "./hand_scanner.js";

const patient = byId("id_patient", HTMLInputElement);

listenForLabels(patient.form, (label) => {
  patient.value = label.patient;
  const slide = byId("id_slide", HTMLInputElement);
  if (slide) slide.value = label.slide;
  byId("id_reason").focus();
});
