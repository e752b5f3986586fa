// The keys. The help sheet that lists them is in views/bench_text.py.

import { activePane, press } from "./commands.js";
import { chosenCell, toggle } from "./cursor.js";
import { flip } from "./edits.js";
import { step } from "./gallery.js";
import { arrow, pick } from "./gestures.js";
import { canvas, view } from "./viewer.js";

/** @type {Record<string, number[]>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
/** @type {Record<string, string>} */
const STAGES = { 1: "ring", 2: "trophozoite", 3: "schizont", 4: "gametocyte" };
/** @type {Record<string, string>} */
const LABELS = {
  i: "infected",
  u: "uninfected",
  w: "white_cell",
  p: "artefact",
  q: "unsure",
  delete: "removed",
  backspace: "removed",
};
/** @type {Record<string, string>} */
const COMMANDS = {
  d: "dismiss",
  z: "undo",
  s: "sign",
  m: "manual",
  t: "eyepiece",
  f: "switchPane",
  h: "overlay",
  b: "previousField",
  n: "nextField",
  k: "keep",
  r: "reject",
  v: "faults",
  c: "check",
  "+": "zoomIn",
  "=": "zoomIn",
  "-": "zoomOut",
  0: "zoomFit",
  "?": "help",
  escape: "clearSelection",
};

/**
 * @param {string} key
 * @param {string} command
 */
export function addKey(key, command) {
  COMMANDS[key] = command;
}

export function startKeyboard() {
  document.addEventListener("keydown", (event) => {
    if (document.querySelector("dialog[open]")) return;
    const act = meaningOf(event);
    if (!act) return;
    event.preventDefault();
    // A held key must not confirm or dismiss cell after cell.
    if (!event.repeat || event.key in ARROWS) act();
  });
}

/**
 * @param {KeyboardEvent} event
 * @returns {(() => void) | null | undefined}
 */
function meaningOf(event) {
  const target = /** @type {HTMLElement} */ (event.target);
  /** @type {(command: string, details?: Record<string, string>) => () => void} */
  const running = (command, details) => () => press(event, command, details);
  const key = event.key.toLowerCase();
  const inField = activePane() === "field";
  if (event.key in ARROWS) {
    const [dx, dy] = ARROWS[event.key];
    if (!inField) return event.altKey ? null : () => step(dx, dy, event.shiftKey);
    return () => {
      canvas.focus();
      arrow(dx, dy, event);
    };
  }
  if (event.ctrlKey || event.metaKey) {
    const command = { a: "selectPage", z: "undo" }[key];
    return command && !event.shiftKey ? running(command) : null;
  }
  if (event.altKey) return null;
  if (key === "enter" && event.target === canvas) return () => pick(view.x, view.y);
  const chosen = chosenCell();
  if (key === "enter" && target.id === "gallery") return running("confirmPage");
  if (key === " " && target.id === "gallery") return () => chosen && (flip(chosen) || toggle(chosen));
  if (key === "a" && event.shiftKey) return running("accept");
  // By position, since French keyboards need Shift for digits.
  const digit = event.code.match(/^Digit(\d)$/)?.[1] ?? key;
  if (digit in STAGES) return running("label", { name: "infected", stage: STAGES[digit] });
  if (key in LABELS) return running("label", { name: LABELS[key] });
  const command = COMMANDS[key] ?? COMMANDS[digit];
  return command ? running(command) : null;
}
