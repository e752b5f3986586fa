// Helpers for the page's buttons and dialogs.

import { all } from "../../diagnosis/dom.js";

/** @param {ParentNode} parent */
export const inputsIn = (parent) => all("input", HTMLInputElement, parent);

/** @param {string} command */
export const buttonsFor = (command) => all(`[data-command=${command}]`, HTMLButtonElement);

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
