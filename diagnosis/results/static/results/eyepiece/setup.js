// What the server put in the page for this reading.

import { byId } from "../../diagnosis/dom.js";

export const { storageKey, urls, rules, limits, text } = JSON.parse(byId("setup").textContent);
