// A short word on what just happened, for the eye and for screen readers.

import { byId } from "../../diagnosis/dom.js";

const box = byId("toast");
let timer = 0;

/**
 * @param {string} message
 * @param {"" | "warning" | "danger"} [tone] A message with a tone stays longer.
 */
export function toast(message, tone = "") {
  box.textContent = message;
  box.className = tone;
  clearTimeout(timer);
  timer = setTimeout(() => (box.textContent = ""), tone ? 8000 : 2000);
}
