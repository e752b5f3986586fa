// Behaviour that every page shares.

export const csrfToken =
  document.querySelector('meta[name="csrf-token"]')?.getAttribute("content") ?? "";

/** @param {Event} event One of htmx's. */
const detailOf = (event) => /** @type {CustomEvent} */ (event).detail;

document.addEventListener("htmx:configRequest", (event) => {
  detailOf(event).headers["X-CSRFToken"] = csrfToken;
});

// htmx ignores a failed request, which would leave a stale page looking current.
document.addEventListener("htmx:afterRequest", (event) => {
  const { status } = detailOf(event).xhr;
  if (status > 0) showFailure(status >= 500);
});
document.addEventListener("htmx:sendError", () => showFailure(true));

/** @param {boolean} failed */
function showFailure(failed) {
  document.getElementById("request-failed")?.toggleAttribute("hidden", !failed);
}

document.addEventListener("submit", (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  const question = event.submitter?.dataset.confirm ?? form.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

document.addEventListener("click", ({ target }) => {
  if (!(target instanceof Element)) return;
  for (const menu of document.querySelectorAll("details.menu[open]")) {
    if (!menu.contains(target)) menu.removeAttribute("open");
  }
  if (target.closest("[data-print]")) print();
});

document.addEventListener("keydown", (event) => {
  const menu = document.querySelector("details.menu[open]");
  if (menu && event.key === "Escape") {
    menu.removeAttribute("open");
    menu.querySelector("summary")?.focus();
  }
});

for (const select of document.querySelectorAll("select")) {
  if (!select.hasAttribute("data-local-time-zone")) continue;
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  if ([...select.options].some((option) => option.value === zone)) select.value = zone;
}
