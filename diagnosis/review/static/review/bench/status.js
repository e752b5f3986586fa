// The running result, the state of saving, and which buttons can be used.

import { byId, fill, setText } from "../../diagnosis/dom.js";
import { cursor } from "./cursor.js";
import { acceptable, dismissible, mayAcceptMany } from "./edits.js";
import { page } from "./gallery.js";
import { canUndo, outbox } from "./outbox.js";
import { confirms, text } from "./setup.js";
import { groups, onChange, store } from "./store.js";

const buttons = (command) => document.querySelectorAll(`[data-command=${command}]`);

export function startStatus() {
  onChange(renderTally);
  onChange(renderSaving);
  onChange(renderButtons);
}

function renderTally() {
  const { tally } = store.state;
  const behind = outbox.trouble && outbox.entries.length;
  byId("tally").className = `tally ${tally.tone} ${behind ? "behind" : ""}`;
  setText(byId("headline"), tally.headline);
  setText(byId("tally-details"), tally.brief);
  setText(byId("progress-text"), tally.progress);
  Object.assign(byId("progress"), { max: tally.target, value: tally.red_cells });
  byId("urgent").hidden = !tally.urgent;
}

function renderSaving() {
  const { entries, trouble } = outbox;
  const state = !entries.length ? "saved" : trouble ? "unsaved" : "saving";
  byId("save-state").className = state;
  byId("save-state").hidden = store.state.finished && !entries.length;
  setText(byId("save-state"), fill(text[state], { n: entries.length }));

  const conflict = trouble?.kind === "conflict";
  const message = trouble?.message ?? (store.state.finished ? text.closed : "");
  byId("trouble").hidden = !message;
  byId("conflict-actions").hidden = !conflict;
  setText(byId("trouble-text"), conflict ? `${message} ${text.kept}` : message);
}

function renderButtons() {
  const open = groups().all.filter((cell) => cell.open).length;
  const n = cursor.selection.size;
  const left = open ? fill(text.undecided, { n: open }) : text.allDecided;
  setText(byId("undecided"), n ? fill(text.selected, { n }) : left);

  const onPage = page();
  const counts = { dismiss: dismissible(onPage).length, accept: acceptable(onPage).length };
  for (const [command, count] of Object.entries(counts)) {
    const [button] = buttons(command);
    setText(button.querySelector(".count"), String(count));
    // Still pressable, so that it can say why not.
    button.setAttribute("aria-disabled", !count || (command === "accept" && !mayAcceptMany()));
  }
  for (const button of buttons("undo")) button.setAttribute("aria-disabled", !canUndo());
  buttons("selectMany")[0].setAttribute("aria-pressed", cursor.selecting);
  byId("finish")?.classList.toggle("primary", confirms ? !store.state.blockers.length : !open);
  for (const tools of document.querySelectorAll("[data-edits]")) tools.hidden = store.locked;
}
