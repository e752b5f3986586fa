// Behaviour that every page shares.

export const csrfToken = document.querySelector('meta[name="csrf-token"]').content;

document.addEventListener("htmx:configRequest", (event) => {
  event.detail.headers["X-CSRFToken"] = csrfToken;
});

// htmx ignores a failed request, which would leave a stale page looking current.
document.addEventListener("htmx:afterRequest", ({ detail: { xhr } }) => {
  if (xhr.status > 0) showFailure(xhr.status >= 500);
});
document.addEventListener("htmx:sendError", () => showFailure(true));

function showFailure(failed) {
  document.getElementById("request-failed").hidden = !failed;
}

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

document.addEventListener("click", (event) => {
  for (const menu of document.querySelectorAll("details.menu[open]")) {
    if (!menu.contains(event.target)) menu.open = false;
  }
  if (event.target.closest("[data-print]")) print();
});

document.addEventListener("keydown", (event) => {
  const menu = document.querySelector("details.menu[open]");
  if (menu && event.key === "Escape") {
    menu.open = false;
    menu.querySelector("summary").focus();
  }
});

for (const tab of document.querySelectorAll(".site-tabs [aria-current]")) {
  tab.parentNode.scrollLeft = tab.offsetLeft - (innerWidth - tab.offsetWidth) / 2;
}

for (const select of document.querySelectorAll("select[data-local-time-zone]")) {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  if ([...select.options].some((option) => option.value === zone)) select.value = zone;
}
