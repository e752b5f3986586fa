// Behaviour shared by the queue, slide and result pages.

document.addEventListener("keydown", (event) => {
  const plain = !event.ctrlKey && !event.metaKey && !event.altKey && !event.repeat;
  const typing = event.target.closest("input, select, textarea");
  if (plain && !typing && event.key.toLowerCase() === "n") {
    document.getElementById("next-slide")?.click();
  }
});

// A slow form is sent once, however often its button is pressed.
document.addEventListener("submit", (event) => {
  if (event.target.matches("[data-once]")) event.submitter.disabled = true;
});
