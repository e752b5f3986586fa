// The tally: its buttons and keys, and what it shows and sounds after each press.
//
// Any page that includes results/eyepiece/pad.html can start it. The reader is not looking, so
// nothing here may move a button, take the keys away or open a dialog unasked.

/** @import { FilmName } from "../../review/client/types" */

import { all, byId, closestTo, fill, setText } from "../../diagnosis/dom.js";
import { play } from "../../diagnosis/sounds.js";
import { afterStep, countedFilm, hasParasites, progressOf } from "../../review/client/counting.js";
import { onceSaved, outbox } from "../../review/client/outbox.js";
import { names, setup, text, urls } from "../../review/client/setup.js";
import { openSigning, startSigning } from "../../review/client/signing.js";
import { startClient } from "../../review/client/start.js";
import { announce, countOf, onChange, store } from "../../review/client/store.js";
import { setCount, undoCount, undoable } from "./counts.js";
import { typeTotals } from "./totals.js";

/** @type {Record<string, string>} By the key's place, so that they lie under three fingers on any layout. */
const STEP_OF_PLACE = {
  Digit1: "parasite",
  Numpad1: "parasite",
  Digit2: "cell",
  Numpad2: "cell",
  Digit3: "gametocyte",
  Numpad3: "gametocyte",
  Space: "field",
  Numpad0: "field",
};
/** @type {Record<string, string>} */
const BUTTON_OF_KEY = { backspace: "undo", t: "type-totals", x: "none-seen", enter: "finish" };
/** @type {Record<string, string>} */
const TONES = { enough: "success", useThin: "danger" };
/** @type {FilmName[]} */
const FILM_NAMES = ["thick", "thin"];

const pad = byId("tally-pad");
const number = new Intl.NumberFormat(document.documentElement.lang, { maximumFractionDigits: 0 });
/** @type {FilmName} */
let film = "thick";
let lastAlarm = "";

/** Load the review and start counting, on the film that the address names or that was counted. */
export async function startTally() {
  await startClient(() => {
    startSigning(openPhotos);
    startButtons();
    startKeys();
  });
  onChange(render);
  showFilm(FILM_NAMES.find((name) => location.hash === `#${name}`) ?? countedFilm(store.reading, store.finding.density_from));
}

/** @param {FilmName} name */
export function showFilm(name) {
  film = name;
  announce();
}

const openPhotos = () => onceSaved(() => location.assign(urls.photos));

/** @param {string} name */
const sound = (name) => byId("sound", HTMLInputElement).checked && play(name);

function progress() {
  const known = setup.films[film];
  // The patient's own blood count may have been entered since the page was loaded.
  const cells_per_ul = store.finding.films[film]?.[`${known.reference}_per_ul`] ?? known.cells_per_ul;
  return progressOf(countOf(film), { ...known, cells_per_ul });
}

/** @param {string} step */
function count(step) {
  releaseFocus();
  if (store.locked) return sound("trouble");
  const before = progress().signal;
  setCount(film, afterStep(countOf(film), film, step));
  const { signal } = progress();
  sound(signal && signal !== before ? signal : step);
}

/** Leave no control focused, so that Space counts and does not press it again. */
function releaseFocus() {
  if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
}

function startButtons() {
  /** @type {(id: string, act: () => unknown) => void} */
  const onClick = (id, act) => byId(id)?.addEventListener("click", act);
  for (const button of all("[data-step]", HTMLElement, pad)) {
    const step = String(button.dataset.step);
    // Counting on the way down keeps up with two thumbs.
    button.addEventListener("pointerdown", (event) => {
      event.preventDefault();
      if (event.button === 0) count(step);
    });
    button.addEventListener("click", (event) => event.detail === 0 && count(step));
    button.addEventListener("contextmenu", (event) => event.preventDefault());
  }
  for (const name of FILM_NAMES) {
    onClick(`show-${name}`, () => {
      history.replaceState(null, "", `#${name}`);
      showFilm(name);
    });
  }
  onClick("undo", () => {
    undoCount(film);
    sound("undo");
  });
  onClick("remove-stated", () => {
    const { fields, white_cells, asexual, gametocytes } = countOf("thick");
    setCount("thick", { fields, white_cells, asexual, gametocytes });
  });
  onClick("type-totals", () => typeTotals(film));
  onClick("none-seen", () => openSigning({ fields: setup.films.thick.rule[0].target }));
  onClick("finish", () => openSigning());
  onClick("photos", openPhotos);
}

/**
 * The control outside the dialogs that an event is for. A dialog keeps the focus for a moment after it closes.
 * @type {(event: Event, selector: string) => boolean}
 */
const controlAt = (event, selector) => Boolean(closestTo(event, selector)) && !closestTo(event, "dialog");

function startKeys() {
  // Before the click acts, so that a dialog which it opens has no button to give the focus back to.
  document.addEventListener("click", (event) => controlAt(event, "button, [type=checkbox]") && releaseFocus(), { capture: true });
  // A reader who pressed Enter by mistake goes on counting, and their Space must not sign.
  for (const type of /** @type {const} */ (["keydown", "keyup"])) {
    byId("sign-form").addEventListener(type, (event) => event.key === " " && closestTo(event, "button:not([data-close])") && event.preventDefault());
  }
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
    if (controlAt(event, "input:not([type=checkbox]), select, textarea")) return;
    // A control that Tab has reached takes one press, unless it would do nothing with it.
    const control = { " ": "button:not([aria-pressed=true]), input", Enter: "a, button" }[event.key];
    const step = STEP_OF_PLACE[event.code];
    const button = byId(BUTTON_OF_KEY[event.key.toLowerCase()]);
    if ((control && controlAt(event, control)) || !(step || button)) return;
    event.preventDefault();
    if (event.repeat) return;
    if (step) count(step);
    else button.click();
  });
}

function render() {
  // Counting goes on without a connection, so only the other troubles need the reader's eyes.
  const alarm = [outbox.trouble?.kind !== "offline" && outbox.trouble?.kind, ...outbox.notices].filter(Boolean).join();
  if (alarm && alarm !== lastAlarm) sound("trouble");
  lastAlarm = alarm;

  for (const part of all("[data-of]", HTMLElement, pad)) part.hidden = part.dataset.of !== film;
  for (const name of FILM_NAMES) {
    byId(`show-${name}`).setAttribute("aria-pressed", String(name === film));
    byId(`show-${name}`).classList.toggle("counted", Object.values(countOf(name)).some(Boolean));
  }
  for (const total of all(`[data-of=${film}] [data-total]`, HTMLElement, pad)) {
    setText(total, number.format(countOf(film)[String(total.dataset.total)]));
  }
  const isPositive = countOf("thick").stated === "seen" || FILM_NAMES.map(countOf).some(hasParasites);
  // The pad's own buttons stay alive when it is locked, so that a press is heard to fail.
  for (const button of all("[data-step]", HTMLButtonElement, pad)) button.disabled = false;
  pad.classList.toggle("locked", store.locked);
  for (const id of ["type-totals", "remove-stated", "finish"]) byId(id, HTMLButtonElement).disabled = store.locked;
  byId("undo", HTMLButtonElement).disabled = store.locked || !undoable(film);
  byId("none-seen", HTMLButtonElement).disabled = store.locked || film !== "thick" || isPositive;
  renderStated();
  renderProgress();
}

function renderStated() {
  const { stated, stated_per_ul: density } = countOf("thick");
  const outcome = [names[stated], density && fill(text.density, { density: number.format(density) })];
  byId("stated").hidden = !stated;
  setText(byId("stated-text"), fill(text.stated, { outcome: outcome.filter(Boolean).join(", ") }));
}

function renderProgress() {
  const { unit, n, target, signal, density } = progress();
  setText(byId("progress-text"), fill(text[unit], { n: number.format(n), target: number.format(target) }));
  setText(byId("density"), density ? fill(text.density, { density: number.format(density) }) : "");
  Object.assign(byId("progress-bar"), { max: target, value: n });
  const words = signal === "enough" && hasParasites(countOf(film)) ? text.secondSpecies : text[signal];
  setText(byId("signal"), words ?? "");
  byId("progress").className = `progress ${TONES[signal] ?? ""}`;
}
