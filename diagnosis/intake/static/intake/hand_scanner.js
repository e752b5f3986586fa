// A hand scanner is a keyboard that types a label's two lines, each with Enter, wherever the
// focus is. So an Enter that ends a run of characters waits a moment for a second line.

import { all } from "../diagnosis/dom.js";

// The longest pause within a scan. Wireless scanners are the slowest.
const PAUSE_MS = 250;
// The same as `SCANNER_PREFIX` in codes.py.
const PREFIX = /^(\]Q\d)?(\\0000\d\d)?/;

/**
 * @param {HTMLFormElement} form It is put back as it was before the scan began.
 * @param {(label: {patient: string, slide: string}, target: HTMLElement) => void} onLabel
 * @param {(target: HTMLElement) => void} [onEnter] For a plain Enter in an input or a list.
 */
export function listenForLabels(form, onLabel, onEnter = () => form.querySelector("button")?.click()) {
  /** @type {string[]} The lines of the current run of keys. */
  let lines = [];
  let restore = () => {};
  let timer = 0;
  let focused = document.body;

  function endRun() {
    const [first, second] = lines;
    clearTimeout(timer);
    lines = [];
    if (second) {
      restore();
      onLabel({ patient: first.replace(PREFIX, ""), slide: second }, focused);
    } else if (second === "" && focused.matches("input, select")) {
      onEnter(focused);
    }
  }

  /** @param {KeyboardEvent} event */
  function onKey(event) {
    if (["Shift", "CapsLock", "AltGraph", "Dead", "Alt", "Control"].includes(event.key)) return;
    const target = /** @type {HTMLElement} */ (event.target);
    // Windows reports AltGr, which types a backslash on French keyboards, as Ctrl and Alt.
    const isShortcut = event.metaKey || (event.ctrlKey && !event.altKey) || (event.shiftKey && event.key === "Enter");
    const isEnter = event.key === "Enter" && !isShortcut;
    const isCharacter = event.key?.length === 1 && !isShortcut;
    if (!(isEnter || isCharacter) || (lines.length && target !== focused)) endRun();
    if (isEnter && !lines.length) {
      if (!target.matches("input, select")) return;
      event.preventDefault();
      onEnter(target);
    } else if (isEnter) {
      event.preventDefault();
      // Some scanners end a line with both a carriage return and a line feed.
      if (lines[1]) endRun();
      else lines[1] = "";
    } else if (isCharacter) {
      if (!lines.length) [lines, focused, restore] = [[""], target, remember(form)];
      // A space would press the button that has the focus.
      if (lines.length > 1 || (lines[0] && target.matches("button"))) event.preventDefault();
      lines[lines.length - 1] += event.key;
    }
    clearTimeout(timer);
    if (lines.length) timer = window.setTimeout(endRun, PAUSE_MS);
  }

  document.addEventListener("keydown", onKey, { capture: true });
}

/** @param {HTMLFormElement} form */
function remember(form) {
  const inputs = /** @type {HTMLInputElement[]} */ (all("input, select", undefined, form));
  const before = inputs.map((input) => ({ input, value: input.value, checked: input.checked }));
  return () => before.forEach(({ input, ...state }) => Object.assign(input, state));
}
