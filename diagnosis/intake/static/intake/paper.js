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
const firstFault = form.querySelector(".row-errors")?.previousElementSibling;
const firstEmpty = inputsOf("name").find((input, n) => !input.value && !inputsOf("patient")[n].value);
const start = (firstFault ?? firstEmpty?.closest("tr") ?? form).querySelectorAll('[aria-invalid], td input');
/** @type {HTMLElement} */ ([...start].find((each) => each.hasAttribute("aria-invalid")) ?? start[0]).focus();
