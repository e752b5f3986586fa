// Helpers for the page's buttons and dialogs.

import { all, element } from "../../diagnosis/dom.js";

/** @param {ParentNode} parent */
export const inputsIn = (parent) => all("input", HTMLInputElement, parent);

/** @param {string} command */
export const buttonsFor = (command) => all(`[data-command=${command}]`, HTMLButtonElement);

/**
 * A radio button that must be answered, inside its label.
 * @type {(input: Partial<HTMLInputElement>, ...words: (Node | string)[]) => HTMLLabelElement}
 */
export function choice(input, ...words) {
  return element("label", { className: "check" }, element("input", { type: "radio", required: true, ...input }), ...words);
}

/**
 * Show a dialog, and give the value of the button that closes it.
 * @param {HTMLDialogElement} dialog
 * @returns {Promise<string>}
 */
export function ask(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true });
  });
}
