// One page for all photos that have a fault in the image, on which a reviewer keeps or rejects each.

/** @import { Field } from "../client/types" */

import { all, byId, closestTo, element, fill, setText } from "../../diagnosis/dom.js";
import { FaultCard } from "./fault-card.js";
import { buttonsFor } from "../client/controls.js";
import { setVerdict, undo } from "./edits.js";
import { changeFilm } from "./fields.js";
import { confirms, text } from "../client/setup.js";
import { announce, onChange, statusOf, store } from "../client/store.js";

/** @type {Record<string, string>} Why a photo is rejected, by its first warning. */
const REASONS = {
  blurred: "focus",
  moved: "focus",
  dark: "light",
  noisy: "light",
  overexposed: "light",
  crowded: "thick",
  nothing_stained: "stain",
  no_red_cells: "not_smear",
  not_thin_smear: "not_smear",
  not_thick_film: "not_smear",
  unknown_film: "not_smear",
};
/** @type {Record<string, string>} */
const KEYS = { k: "keep", r: "reject", m: "thin", t: "thick" };
/** @type {Record<string, number>} */
const ARROWS = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };

const dialog = byId("faults-dialog", HTMLDialogElement);
const list = byId("faults");
const [opener] = buttonsFor("faults");
/** @type {FaultCard[]} */
let cards = [];
let listed = "";
/** @type {(() => unknown) | undefined} */
let onAllDecided;

export function startFaults() {
  list.addEventListener("click", (event) => {
    const [card, button] = [cardAt(event.target), closestTo(event, "button")];
    if (card && button instanceof HTMLButtonElement && button.value) answer(card, button.value);
  });
  for (const choice of ["keep", "reject"]) byId(`${choice}-others`).addEventListener("click", () => answerOthers(choice));
  dialog.addEventListener("keydown", onKey);
  onChange(render);
}

/** @param {() => unknown} [then] Runs if the page closes because all its photos are decided. */
export function openFaults(then) {
  if (opener.hidden) return;
  onAllDecided = then;
  byId("faults-problem").hidden = true;
  dialog.showModal();
  render();
  (cards.find((card) => card.isOpen) ?? cards[0]).focus();
}

const faulty = () => [...store.fields.values()].filter((field) => field.status === "done" && field.warnings.length);
const countOpen = () => faulty().filter((field) => statusOf(field) === "flagged").length;
/** @param {HTMLElement} button */
const countIn = (button) => all(".count", HTMLElement, button)[0];
/** @param {EventTarget | null} target */
const cardAt = (target) => cards.find((card) => target instanceof Node && card.node.contains(target));

/** @param {string} choice Only photos that were on screen go together, and none that needs a look of its own. */
function others(choice) {
  return cards.filter((card) => card.isOpen && card.isSeen && !(choice === "keep" ? card.asksForFilm : card.findings));
}

/** @type {(field: Field, choice: string) => void} */
function decide(field, choice) {
  const status = statusOf(field);
  if (choice !== "reject") {
    if (["flagged", "rejected"].includes(status)) setVerdict(field, "accepted");
  } else if (status !== "rejected") setVerdict(field, "rejected", REASONS[field.warnings[0].code] ?? "other");
}

/** @type {(card: FaultCard, choice: string) => Promise<void>} */
async function answer(card, choice) {
  const { field, isOpen } = card;
  if (["keep", "reject", field.film].includes(choice)) decide(field, choice);
  else {
    const problem = await changeFilm(field);
    Object.assign(byId("faults-problem"), { textContent: problem, hidden: !problem });
  }
  if (isOpen && !countOpen()) finish();
}

/** @param {string} choice */
function answerOthers(choice) {
  const chosen = others(choice);
  for (const card of chosen) decide(card.field, choice);
  if (chosen.length && !countOpen()) finish();
  else cards.find((card) => card.isOpen)?.focus();
}

function finish() {
  dialog.close();
  onAllDecided?.();
}

/** @param {KeyboardEvent} event */
async function onKey(event) {
  // The bench must not take a key that has just closed this page.
  event.stopPropagation();
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const card = cardAt(event.target);
  const [place, key] = [card ? cards.indexOf(card) : -1, event.key.toLowerCase()];
  const choice = KEYS[key];
  if (event.key in ARROWS) {
    event.preventDefault();
    cards[place + ARROWS[event.key]]?.focus();
  } else if (event.repeat) {
    if (key === "enter") event.preventDefault();
  } else if (key === "z") undo();
  else if (event.shiftKey && ["keep", "reject"].includes(choice)) answerOthers(choice);
  else if (card?.isSeen && card.offers(choice)) {
    await answer(card, choice);
    if (dialog.open) [...cards.slice(place), ...cards].find((each) => each.isOpen)?.focus();
  }
}

function render() {
  const left = countOpen();
  opener.hidden = !confirms || store.locked || !faulty().length;
  setText(countIn(opener), String(left));
  countIn(opener).classList.toggle("none", !left);
  if (store.locked) dialog.close();
  if (!dialog.open) return;
  const fields = faulty();
  const now = fields.map(({ id, film }) => `${id} ${film}`).join();
  if (now !== listed) build(fields);
  listed = now;
  for (const card of cards) card.update();
  setText(byId("faults-left"), left ? fill(text.undecided, { n: left }) : text.allDecided);
  for (const choice of ["keep", "reject"]) {
    const [button, count] = [byId(`${choice}-others`), others(choice).length];
    setText(countIn(button), String(count));
    button.setAttribute("aria-disabled", String(!count));
  }
}

/** @param {Field[]} fields Each goes under its first warning, which is said once. */
function build(fields) {
  const known = new Map(cards.map((card) => [`${card.field.id} ${card.film}`, card]));
  const kinds = [...new Map(fields.map(({ warnings: [first] }) => [first.code, first])).values()];
  const focused = cardAt(document.activeElement);
  cards = [];
  const sections = kinds.map(({ code, name, advice }) => {
    const alike = fields.filter((field) => field.warnings[0].code === code);
    const made = alike.map((field) => known.get(`${field.id} ${field.film}`) ?? new FaultCard(field, announce));
    cards.push(...made);
    const title = element("h3", {}, element("span", { className: "badge warning" }, name), " ", advice);
    return element("section", {}, title, element("ul", {}, ...made.map((card) => card.node)));
  });
  list.replaceChildren(...sections);
  // A photo that leaves or comes back must not take the keys away.
  if (focused) (cards.includes(focused) ? focused : (cards.find((card) => card.isOpen) ?? cards[0]))?.focus();
}
