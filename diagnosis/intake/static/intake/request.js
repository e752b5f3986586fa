// The keyboard's way through the "New request" form.

import { all, byId, closestTo } from "../diagnosis/dom.js";

const form = byId("request", HTMLFormElement);

/** @param {string} name */
const input = (name) => /** @type {HTMLInputElement} */ (byId(`id_${name}`));

form.addEventListener("keydown", (event) => {
  const target = /** @type {HTMLElement} */ (event.target);
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    byId("save-and-read").click();
  } else if (event.key === "Enter" && target === input("patient")) {
    // A hand scanner ends a code with Enter, which must not save the request yet.
    event.preventDefault();
    input("age").focus();
  } else if (event.key === "Enter" && target instanceof HTMLSelectElement) {
    event.preventDefault();
    form.querySelector("button").click();
  } else if (["ArrowDown", "ArrowUp"].includes(event.key) && target.closest(".who")) {
    event.preventDefault();
    const stops = [input("name"), ...all("[data-code]")];
    stops[Math.max(0, stops.indexOf(target)) + (event.key === "ArrowDown" ? 1 : -1)]?.focus();
  }
});

form.addEventListener("click", (event) => {
  const chosen = closestTo(event, "[data-code]");
  if (!chosen) return;
  const { code = "", name = "", sex = "" } = chosen.dataset;
  input("patient").value = code;
  input("name").value = name;
  input("sex").value = sex;
  input("age").focus();
  input("patient").dispatchEvent(new Event("input", { bubbles: true }));
});

all('[aria-invalid="true"]')[0]?.focus();

if (document.querySelector("[data-print-now]")) addEventListener("load", () => print());
