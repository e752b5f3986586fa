// Every command, by the name that buttons and keys share.

import { byId } from "../../diagnosis/dom.js";
import { call } from "../../diagnosis/server.js";
import { advanceFrom, choose, cursor, showField, shownField } from "./cursor.js";
import * as edits from "./edits.js";
import { needAttention, standingOf, stepField } from "./fields.js";
import { page, scrollChosenToTop } from "./gallery.js";
import { commitDraft } from "./gestures.js";
import { discard, reapply, reload, settle } from "./outbox.js";
import { confirms, text } from "./setup.js";
import { openSigning } from "./signing.js";
import { announce, groups, store, verdictOf } from "./store.js";
import { toast } from "./toast.js";
import { canvas, fit, redraw, view, zoom } from "./viewer.js";

const ZOOM_STEP = 1.5;
const button = (command) => document.querySelector(`[data-command=${command}]`);
let pane = "gallery";

const looking = {
  help: () => byId("help-dialog").showModal(),
  sign: () => (confirms ? openSigning() : run("handOver")),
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
    button("overlay").setAttribute("aria-pressed", !view.boxes);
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
  reapply,
  discard,
};

const editing = {
  // In the field the cell stays chosen, so that the view does not leap away.
  label: ({ name, stage }) => edits.label(name, stage, { advance: pane === "gallery" }),
  dismiss: () => turnPage(edits.dismiss),
  accept: () => turnPage(edits.accept),
  undo: edits.undo,
  keep: onField("keep", (field) => {
    edits.setVerdict(field, standingOf(field) === "rejected" ? "" : "accepted");
    showNextInNeed();
  }),
  check: onField("check", (field) => {
    edits.setVerdict(field, verdictOf(field) === "checked" ? "" : "checked");
  }),
  reject: onField("reject", async (field) => {
    const reason = await ask(byId("reject-dialog"));
    if (!reason) return;
    edits.setVerdict(field, "rejected", reason);
    showNextInNeed();
  }),
  retry: onField("retry", async (field) => {
    const answer = await call(field.retry, {});
    if (!answer.ok) toast(answer.body.detail ?? text.unreachable, "warning");
    await reload();
  }),
  async manual() {
    byId("sign-dialog").close();
    const inputs = [...byId("manual-dialog").querySelectorAll("input")];
    for (const input of inputs) input.value = store.reading.manual_count?.[input.name] ?? "";
    const choice = await ask(byId("manual-dialog"));
    const count = Object.fromEntries(inputs.map((input) => [input.name, input.valueAsNumber]));
    if (choice) edits.setManualCount(choice === "save" ? count : null);
  },
  async handOver() {
    if (await settle()) byId("hand-over").click();
    else toast(text.saveFirst, "warning");
  },
};

// For another app's part of the bench. It must change no reading, since it works when locked too.
export function addCommand(name, act) {
  looking[name] = act;
}

export function run(command, details = {}) {
  commitDraft();
  if (command in looking) looking[command](details);
  else if (!store.locked) editing[command](details);
}

export function startCommands() {
  for (const type of ["focus", "pointerdown"]) {
    byId("gallery").addEventListener(type, () => (pane = "gallery"));
    canvas.addEventListener(type, () => (pane = "field"));
  }
  document.addEventListener("click", (event) => {
    const source = event.target.closest("[data-command]");
    if (source) run(source.dataset.command, source.dataset);
    if (event.target.closest("[data-close]")) event.target.closest("dialog").close();
  });
}

export function activePane() {
  return pane;
}

export function showBlocker({ code, field }) {
  if (field) showField(store.fields.get(field));
  else if (code === "undecided") advanceFrom(null);
  else choose(groups().all.find((cell) => cell.parasite && !cell.singly));
  showPane(field ? "field" : "gallery");
}

function showPane(name) {
  pane = byId("panes").dataset.shown = name;
  button("showGallery").setAttribute("aria-pressed", name === "gallery");
  button("showField").setAttribute("aria-pressed", name === "field");
  (name === "field" ? canvas : byId("gallery")).focus({ preventScroll: true });
}

function turnPage(decide) {
  decide(page());
  scrollChosenToTop();
}

function showNextInNeed() {
  const [next] = needAttention();
  if (next) showField(next);
}

// A key does nothing where its button is not offered.
function onField(command, act) {
  return () => button(command).hidden || act(shownField());
}

function ask(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true });
  });
}
