// Behaviour shared by the queue, slide and result pages.

import { closestTo } from "./dom.js";

document.addEventListener("keydown", (event) => {
  const plain = !event.ctrlKey && !event.metaKey && !event.altKey && !event.repeat;
  const typing = closestTo(event, "input, select, textarea");
  if (plain && !typing && event.key.toLowerCase() === "n") {
    document.getElementById("next-slide")?.click();
  }
});

// A slow form is sent once, however often its button is pressed.
document.addEventListener("submit", (event) => {
  if (closestTo(event, "[data-once]")) event.submitter.toggleAttribute("disabled", true);
});
