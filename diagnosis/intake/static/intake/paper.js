// The keyboard's way through the grid for the paper register.

import { all, byId } from "../diagnosis/dom.js";

const STAY_SIGNED_IN_MS = 60_000;

const form = byId("paper", HTMLFormElement);
/** @param {string} column */
const inputsOf = (column) => all(`[name$="-${column}"]`, HTMLElement, form).map((each) => /** @type {HTMLInputElement} */ (each));
let isUnsaved = form.hasAttribute("data-unsaved");
let isChecked = false;
let askedAt = Date.now();

// An empty day shows the one that it stands for.
function showDays() {
  let above = "";
  for (const input of inputsOf("day")) {
    input.placeholder = above;
    above = input.value || above;
  }
}

form.addEventListener("keydown", (event) => {
  const target = /** @type {HTMLInputElement} */ (event.target);
  const [, row, column] = target.name?.match(/^form-(\d+)-(\w+)$/) ?? [];
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    byId("sign").click();
  } else if (event.key === "Enter" && column) {
    event.preventDefault();
    (inputsOf("code")[Number(row) + 1] ?? byId("sign")).focus();
  } else if (["ArrowDown", "ArrowUp"].includes(event.key) && column && target.matches("input")) {
    event.preventDefault();
    inputsOf(column)[Number(row) + (event.key === "ArrowDown" ? 1 : -1)]?.focus();
  }
});

/** Whether the rows can be sent. Asking keeps the person signed in, and renews the form's token. */
async function isConnected() {
  askedAt = Date.now();
  try {
    const answer = await fetch(form.action, { redirect: "manual" });
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    const [own, fresh] = [form, page].map((each) => each.querySelector('[name="csrfmiddlewaretoken"]'));
    if (answer.ok && fresh) own.setAttribute("value", fresh.getAttribute("value"));
    return answer.ok;
  } catch {
    return false;
  }
}

form.addEventListener("input", () => {
  isUnsaved = true;
  showDays();
  if (Date.now() - askedAt > STAY_SIGNED_IN_MS) isConnected();
});

// The rows exist only on this page, so it is not left for an error or the sign-in page.
form.addEventListener("submit", async (event) => {
  if (isChecked) {
    isChecked = isUnsaved = false;
    return;
  }
  event.preventDefault();
  const button = event.submitter ?? byId("sign");
  isChecked = await isConnected();
  byId("unsent").hidden = isChecked;
  if (isChecked) button.click();
  else byId("unsent").scrollIntoView({ block: "nearest" });
});
addEventListener("beforeunload", (event) => {
  if (!isUnsaved) return;
  event.preventDefault();
  event.returnValue = "unsaved"; // Chrome before 119 asks only if this is set.
});

showDays();
// Start at the first fault, where a question is about the patient, or else at the first empty row.
const faulty = form.querySelector(".row-errors")?.previousElementSibling;
const empty = inputsOf("name").findIndex((input, n) => !input.value && !inputsOf("patient")[n].value);
const start = faulty?.querySelector("[aria-invalid]") ?? faulty?.querySelector('[name$="-patient"]');
/** @type {HTMLElement} */ (start ?? inputsOf("day")[Math.max(empty, 0)]).focus();
