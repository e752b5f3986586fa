// The keyboard's way through the "New request" form.

import { all, byId, closestTo } from "../diagnosis/dom.js";
import { listenForLabels } from "./hand_scanner.js";

const form = byId("request", HTMLFormElement);

/** @param {string} name */
const input = (name) => /** @type {HTMLInputElement} */ (byId(`id_${name}`));

form.addEventListener("keydown", (event) => {
  const target = /** @type {HTMLElement} */ (event.target);
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    byId("save-and-read").click();
  } else if (event.key === "Enter" && event.shiftKey) {
    event.preventDefault();
    byId("issue-rapid-test").click();
  } else if (["ArrowDown", "ArrowUp"].includes(event.key) && target.closest(".who")) {
    event.preventDefault();
    const stops = [input("name"), ...all("[data-code]")];
    stops[Math.max(0, stops.indexOf(target)) + (event.key === "ArrowDown" ? 1 : -1)]?.focus();
  }
});

/** @param {string} code */
function fillCode(code) {
  input("patient").value = code;
  input("patient").dispatchEvent(new Event("input", { bubbles: true }));
}

/**
 * Move on from an input that takes a code, and say whether it is one.
 * @param {HTMLElement} target
 */
function leaveCode(target) {
  if (!["patient", "code", "order_number"].map(input).some((each) => each === target)) return false;
  const stops = all('input:not([type="hidden"]), select, button:not([tabindex])', undefined, form);
  stops[stops.indexOf(target) + 1].focus();
  return true;
}

listenForLabels(
  form,
  (label, target) => {
    // A label is sure of its patient, whatever name is typed afterwards.
    input("picked").value = "";
    fillCode(label.patient);
    if (!leaveCode(target)) input("age").focus();
  },
  // A scanner ends a card's or an order's bar code with Enter too, which must not save yet.
  (target) => leaveCode(target) || form.querySelector("button").click(),
);

form.addEventListener("click", (event) => {
  const chosen = closestTo(event, "[data-code]");
  if (!chosen) return;
  const { code = "", name = "", sex = "" } = chosen.dataset;
  input("name").value = name;
  input("sex").value = sex;
  input("picked").value = code;
  fillCode(code);
  input("age").focus();
});

// Another name is another person, until one is chosen again.
input("name").addEventListener("beforeinput", () => {
  const picked = input("picked").value;
  if (!picked || picked !== input("patient").value) return;
  input("patient").value = input("picked").value = input("sex").value = "";
  byId("question")?.remove();
});

all('[aria-invalid="true"]')[0]?.focus();

if (document.querySelector("[data-print-now]")) addEventListener("load", () => print());
