// The header and toolbars: whose slide it is, the running result, and which buttons can be used.

import { byId, fill, setText } from "../../diagnosis/dom.js";
import { buttonsFor } from "./controls.js";
import { cursor, shownField } from "./cursor.js";
import { acceptable, dismissible, mayAcceptMany } from "./edits.js";
import { standingOf } from "./fields.js";
import { page } from "./gallery.js";
import { canUndo, notify, outbox } from "./outbox.js";
import { confirms, isFieldCheck, setup, text } from "./setup.js";
import { countCells, onChange, store } from "./store.js";

const number = new Intl.NumberFormat(document.documentElement.lang);
/** @type {string | null | undefined} */
let patient;

export function startStatus() {
  onChange(renderPatient);
  if (!isFieldCheck) onChange(renderTally);
  onChange(renderButtons);
}

/** Whether every suspect and field is decided. The server has the last word, at signing. */
export function isComplete() {
  const standings = [...store.fields.values()].map(standingOf);
  if (isFieldCheck && !standings.every((each) => ["checked", "rejected"].includes(each))) return false;
  const isPending = standings.some((each) => ["waiting", "failed", "flagged"].includes(each));
  return !isPending && !countCells((cell) => cell.undecided);
}

function renderPatient() {
  const [before, now] = [patient, store.review.patient];
  if (before === now) return;
  patient = now;
  if (!now) return;
  setText(byId("patient"), now);
  if (before) notify(fill(text.moved, { before, now }));
}

function renderTally() {
  const { finding, reading } = store;
  const uncounted = reading.manual_count ? countCells((cell) => cell.parasite && cell.field.film === "thin") : 0;
  const positive = finding.outcome === "positive";
  let { headline, brief, tone } = finding;
  if (uncounted && !positive) {
    [headline, brief, tone] = [fill(text.uncounted, { n: uncounted }), text.manualReplaces, "warning"];
  } else if (!positive && !isComplete()) {
    // A slide that is half read must not look clear.
    [headline, brief, tone] = [text.noneYet, text.keepGoing, ""];
  }
  const behind = outbox.trouble && outbox.entries.length;
  byId("tally").className = `tally ${tone} ${behind ? "behind" : ""}`;
  setText(byId("headline"), headline);
  setText(byId("tally-details"), brief);
  byId("urgent").hidden = !finding.urgent || !setup.diagnostic;
  byId("uncounted").hidden = !uncounted;
  setText(byId("uncounted-text"), fill(text.uncountedNotice, { n: uncounted }));
  renderProgress();
}

/** How far each film's count is toward its stopping rule. */
const PROGRESS = {
  thin() {
    const { red_cells = 0, asexual = 0 } = store.finding.films.thin ?? {};
    const { minimum_cells, target_cells, parasites } = setup.films.thin.rule;
    const target = asexual >= parasites ? minimum_cells : Math.max(minimum_cells, target_cells);
    return { n: red_cells, target, words: red_cells >= target ? text.precise : text.progress };
  },
  thick() {
    const { white_cells = 0, asexual = 0 } = store.finding.films.thick ?? {};
    const { short_count, long_count, parasites } = setup.films.thick.rule;
    const target = asexual >= parasites ? short_count : long_count;
    return { n: white_cells, target, words: white_cells >= target ? text.thickPrecise : text.thickProgress };
  },
};

function renderProgress() {
  const { n, target, words } = PROGRESS[shownField()?.film ?? "thin"]();
  setText(byId("progress-text"), fill(words, { n: number.format(n), target: number.format(target) }));
  Object.assign(byId("progress"), { max: target, value: n });
}

function renderButtons() {
  const open = countCells((cell) => cell.open);
  const n = cursor.selection.size;
  const left = open ? fill(text.undecided, { n: open }) : text.allDecided;
  setText(byId("undecided"), n ? fill(text.selected, { n }) : left);

  const onPage = page();
  const counts = { dismiss: dismissible(onPage).length, accept: acceptable(onPage).length };
  for (const [command, count] of Object.entries(counts)) {
    const [button] = buttonsFor(command);
    setText(button.querySelector(".count"), String(count));
    // It can still be pressed, so that it can say why it does nothing.
    button.ariaDisabled = String(!count || (command === "accept" && !mayAcceptMany()));
  }
  buttonsFor("accept")[0].hidden = !open;
  for (const button of buttonsFor("undo")) button.ariaDisabled = String(!canUndo());
  buttonsFor("selectMany")[0].ariaPressed = String(cursor.selecting);

  const finish = byId("finish");
  finish.classList.toggle("primary", confirms ? isComplete() : !open);
  finish.hidden = store.locked || (isFieldCheck && !isComplete());
  for (const tools of document.querySelectorAll("[data-edits]")) {
    tools.toggleAttribute("hidden", store.locked);
  }
}
