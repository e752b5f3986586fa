// Every command, by the name that buttons and keys share.

import { byId, closestTo } from "../../diagnosis/dom.js";
import { ask, buttonsFor } from "../client/controls.js";
import { advanceFrom, choose, chosenCell, cursor, showField, shownField } from "./cursor.js";
import * as edits from "./edits.js";
import { openFaults } from "./faults.js";
import { analyseAgain, asksForFilm, changeFilm, stepField } from "./fields.js";
import { page, scrollChosenToTop } from "./gallery.js";
import { commitDraft } from "./gestures.js";
import { hasGuesses } from "./paging.js";
import { onceSaved } from "../client/outbox.js";
import { confirms, urls } from "../client/setup.js";
import { handOver, openSigning } from "../client/signing.js";
import { announce, groups, onChange, statusOf, store, verdictOf } from "../client/store.js";
import { toast } from "../client/toast.js";
import { canvas, fit, redraw, view, zoom } from "./viewer.js";

const ZOOM_STEP = 1.5;
// These move on to other cells, which a second tap so soon would judge unseen.
const MOVING_ON = ["label", "dismiss", "accept", "confirmPage"];
const DOUBLE_TAP_MS = 350;
/** @param {string} command */
const button = (command) => buttonsFor(command)[0];
let pane = "gallery";
let movedOnAt = -Infinity;
let wasDone = false;
let lastOrder = "";

/** @typedef {(details: Record<string, any>) => unknown} Command */

/** @type {Record<string, Command>} These work even when the reading is locked. */
const looking = {
  help: () => byId("help-dialog", HTMLDialogElement).showModal(),
  // A first reader can send one after signing, while a second reader is awaited.
  preliminary: () => confirms && openSigning({ preliminary: true }),
  showGallery: () => showPane("gallery"),
  showField: () => showPane("field"),
  switchPane: () => showPane(pane === "gallery" ? "field" : "gallery"),
  nextField: () => stepField(1),
  previousField: () => stepField(-1),
  zoomIn: () => zoom(ZOOM_STEP),
  zoomOut: () => zoom(1 / ZOOM_STEP),
  zoomFit: fit,
  overlay() {
    view.boxes = !view.boxes;
    button("overlay").setAttribute("aria-pressed", String(!view.boxes));
    redraw();
  },
  selectMany() {
    cursor.selecting = !cursor.selecting;
    cursor.selection.clear();
    announce();
  },
  selectPage() {
    cursor.selection = new Set(page().map((cell) => cell.ref));
    announce();
  },
  clearSelection() {
    cursor.selecting = false;
    cursor.selection.clear();
    announce();
  },
};

/** @type {Record<string, Command>} */
const editing = {
  sign: () => byId("finish").hidden || (confirms ? openSigning() : handOver()),
  // In the field the cell stays chosen, so that the view does not leap away.
  label: ({ name, stage }) => edits.label(name, stage, { advance: pane === "gallery" }),
  dismiss: () => turnPage(edits.dismiss),
  accept: () => turnPage(edits.accept),
  confirmPage: () => hasGuesses() && turnPage(edits.confirmPage),
  judgeMore() {
    edits.judgeMore();
    scrollChosenToTop();
  },
  undo: edits.undo,
  faults: () => openFaults(),
  keep: onField("keep", (field) => {
    if (statusOf(field) === "rejected") edits.setVerdict(field, "");
    else if (asksForFilm(field)) openFaults();
    else edits.setVerdict(field, "accepted");
  }),
  check: onField("check", (field) => {
    edits.setVerdict(field, verdictOf(field) === "checked" ? "" : "checked");
  }),
  reject: onField("reject", async (field) => {
    const reason = await ask(byId("reject-dialog", HTMLDialogElement));
    if (reason) edits.setVerdict(field, "rejected", reason);
  }),
  otherFilm: onField("otherFilm", (field) => changeFilm(field).then(warn)),
  retry: onField("retry", (field) => analyseAgain(field, "retry", {}).then(warn)),
  eyepiece: () => urls.eyepiece && onceSaved(() => location.assign(`${urls.eyepiece}#thick`)),
  manual: () => urls.eyepiece && onceSaved(() => location.assign(`${urls.eyepiece}#thin`)),
};

/**
 * Add a command of another app. It must change no reading, since it works when locked too.
 * @param {string} name
 * @param {Command} act
 */
export function addCommand(name, act) {
  looking[name] = act;
}

/**
 * Run a command that a key or a tap asked for, unless it is the second half of a double press.
 * Keys may label quickly, since the gallery shows the next cells.
 * @param {UIEvent} event
 * @param {string} command
 * @param {DOMStringMap} [details]
 */
export function press(event, command, details) {
  if (MOVING_ON.includes(command)) {
    const isGuarded = event.type === "click";
    if (isGuarded && event.timeStamp - movedOnAt < DOUBLE_TAP_MS) return;
    if (isGuarded) movedOnAt = event.timeStamp;
  }
  run(command, details);
}

/**
 * @param {string} command
 * @param {DOMStringMap} [details]
 */
export function run(command, details = {}) {
  commitDraft();
  if (command in looking) looking[command](details);
  else if (!store.locked) editing[command](details);
}

/** A new page comes from the server, a moment after the last one was decided or a photo came or went. */
function followPages() {
  const isDone = !groups().all.some((cell) => cell.open);
  const order = groups().suspect.map((cell) => cell.ref).join();
  const isRedrawn = lastOrder !== "" && order !== lastOrder && pane === "gallery";
  const hasNewPage = !isDone && store.review.paged && (wasDone ? !chosenCell()?.open : isRedrawn);
  [wasDone, lastOrder] = [isDone, order];
  if (!hasNewPage) return;
  advanceFrom(null);
  scrollChosenToTop();
}

export function startCommands() {
  onChange(followPages);
  for (const type of ["focus", "pointerdown"]) {
    byId("gallery").addEventListener(type, () => (pane = "gallery"));
    canvas.addEventListener(type, () => (pane = "field"));
  }
  document.addEventListener("click", (event) => {
    const source = closestTo(event, "[data-command]");
    if (source) press(event, String(source.dataset.command), source.dataset);
  });
}

export function activePane() {
  return pane;
}

/** @param {{code: string, field_id: number | null}} blocker */
export function showBlocker({ code, field_id }) {
  if (code === "flagged") return openFaults(openSigning);
  showPane(field_id ? "field" : "gallery");
  const field = field_id && store.fields.get(field_id);
  if (field) showField(field);
  else if (code === "confirm_singly") choose(groups().all.find((cell) => cell.parasite && !cell.singly));
  else if (code === "counted" || code === "doubtful") choose(groups()[code].find((cell) => !cell.confirmed));
  else advanceFrom(null);
  scrollChosenToTop();
}

/** @param {string} problem */
function warn(problem) {
  if (problem) toast(problem, "warning");
}

/** @param {string} name */
function showPane(name) {
  pane = byId("panes").dataset.shown = byId("content").dataset.pane = name;
  button("showGallery").setAttribute("aria-pressed", String(name === "gallery"));
  button("showField").setAttribute("aria-pressed", String(name === "field"));
  (name === "field" ? canvas : byId("gallery")).focus({ preventScroll: true });
}

/** @param {(cells: import("../client/types").Cell[]) => void} decide */
function turnPage(decide) {
  const cells = page();
  decide(cells);
  if (cells.length) scrollChosenToTop();
}

/**
 * Make a command for the field on show. Its key does nothing where its button is not offered.
 * @param {string} command
 * @param {(field: import("../client/types").Field) => void} act
 */
function onField(command, act) {
  return () => {
    const field = shownField();
    if (field && !button(command).hidden) act(field);
  };
}
