// On a reading that was signed or replaced: warn of answers on this device that it lacks.

import { byId } from "../../diagnosis/dom.js";

const warning = byId("left-out");
const stored = JSON.parse(localStorage.getItem(warning.dataset.key));
warning.hidden = !Object.keys(stored?.unsaved ?? {}).length;
