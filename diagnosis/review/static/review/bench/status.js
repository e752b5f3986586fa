// The header and toolbars: the running result, and which buttons can be used.

import { byId, fill, setText } from "../../diagnosis/dom.js";
import { buttonsFor } from "../client/controls.js";
import { cursor, shownField } from "./cursor.js";
import { acceptable, dismissible, mayAcceptMany, nextInReserve } from "./edits.js";
import { rowFor } from "../client/counting.js";
import { page } from "./gallery.js";
import { guessOf, hasGuesses, hasPages, isOnPage, isWhiteCell } from "./paging.js";
import { canUndo, outbox } from "../client/outbox.js";
import { confirms, isFieldCheck, setup, text } from "../client/setup.js";
import { countCells, onChange, statusOf, store } from "../client/store.js";

const number = new Intl.NumberFormat(document.documentElement.lang);

export function startStatus() {
  if (!isFieldCheck) onChange(renderTally);
  onChange(renderButtons);
}

/** Whether every suspect and field is decided. The server has the last word, at signing. */
export function isComplete() {
  const statuses = [...store.fields.values()].map(statusOf);
  if (isFieldCheck && !statuses.every((each) => ["checked", "rejected"].includes(each))) return false;
  const pending = store.review.second_look ? ["waiting"] : ["waiting", "failed", "flagged"];
  const isPending = statuses.some((each) => pending.includes(each));
  return !isPending && !countCells((cell) => cell.undecided);
}

function renderTally() {
  const { finding } = store;
  // A slide that is half read must not look clear.
  const isSettled = finding.outcome === "positive" || isComplete();
  const { headline, brief, tone } = isSettled ? finding : { headline: text.noneYet, brief: text.keepGoing, tone: "" };
  const behind = outbox.trouble && outbox.entries.length;
  byId("tally").className = `tally ${tone} ${behind ? "behind" : ""}`;
  setText(byId("headline"), headline);
  setText(byId("tally-details"), brief);
  byId("urgent").hidden = !finding.urgent || !setup.diagnostic;
  renderProgress();
}

/** How far the count is toward the stopping rule. Photos give cells, and never the fields that clear a slide. */
function renderProgress() {
  const film = shownField()?.film ?? "thin";
  const [{ rule, reference }, count] = [setup.films[film], store.finding.films[film]];
  const { target } = rowFor(rule.filter((row) => row.count === reference), count?.asexual ?? 0);
  const n = count?.[reference] ?? 0;
  const words = text[n >= target ? `enough_${reference}` : reference];
  setText(byId("progress-text"), fill(words, { n: number.format(n), target: number.format(target) }));
  Object.assign(byId("progress"), { max: target, value: n });
}

function renderButtons() {
  const open = countCells((cell) => cell.open);
  const n = cursor.selection.size;
  const left = open ? fill(text.undecided, { n: open }) : text.allDecided;
  setText(byId("undecided"), n ? fill(text.selected, { n }) : left);

  const onPage = page();
  const counts = { dismiss: dismissible(onPage).length, accept: acceptable(onPage).length, confirmPage: onPage.length };
  for (const [command, count] of Object.entries(counts)) {
    const [button] = buttonsFor(command);
    setText(button.querySelector(".count"), String(count));
    // It can still be pressed, so that it can say why it does nothing.
    button.setAttribute("aria-disabled", String(!count || (command === "accept" && !mayAcceptMany())));
  }
  const [isPaging, confirmsPage] = [isOnPage(), hasGuesses()];
  buttonsFor("accept")[0].hidden = !open || isPaging;
  buttonsFor("dismiss")[0].hidden = confirmsPage;
  buttonsFor("confirmPage")[0].hidden = !confirmsPage;
  // Only the server knows whether another page follows.
  const mayFollow = hasPages() && outbox.entries.some(({ change }) => change.labels);
  buttonsFor("judgeMore")[0].hidden = open > 0 || mayFollow || !nextInReserve().length;
  // It keeps its line on a large slide, so that the tiles never move.
  byId("page-hint").hidden = !hasPages();
  const between = mayFollow ? text.pageMayFollow : text.enoughJudged;
  const needsSingles = confirmsPage && !mayAcceptMany() && countCells((cell) => cell.open && !isWhiteCell(cell) && Boolean(guessOf(cell)));
  setText(byId("page-hint"), needsSingles ? text.singlesOnPage : confirmsPage ? text.tapWrong : isPaging ? text.tapParasites : between);
  for (const button of buttonsFor("undo")) button.setAttribute("aria-disabled", String(!canUndo()));
  buttonsFor("selectMany")[0].setAttribute("aria-pressed", String(cursor.selecting));

  const finish = byId("finish");
  finish.classList.toggle("primary", confirms ? isComplete() : !open);
  finish.hidden = store.locked || (isFieldCheck && !isComplete());
  for (const tools of document.querySelectorAll("[data-edits]")) {
    tools.toggleAttribute("hidden", store.locked);
  }
}
