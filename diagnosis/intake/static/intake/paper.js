// The keyboard's way through the grid for the paper register.

import { all, byId } from "../diagnosis/dom.js";

const form = byId("paper", HTMLFormElement);
/** @param {string} column */
const inputsOf = (column) => all(`[name$="-${column}"]`, HTMLElement, form).map((each) => /** @type {HTMLInputElement} */ (each));
let isUnsaved = form.hasAttribute("data-unsaved");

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

form.addEventListener("input", () => {
  isUnsaved = true;
  showDays();
});
form.addEventListener("submit", () => (isUnsaved = false));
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
