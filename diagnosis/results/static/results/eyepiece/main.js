// The tally: its buttons and keys, and what it shows and sounds after each press.

import { all, byId, closestTo, fill, setText } from "../../diagnosis/dom.js";
import { FILMS } from "./counting.js";
import { showClash, showMessage, typeTotals } from "./dialogs.js";
import { Draft } from "./draft.js";
import { rules, text } from "./setup.js";
import { Signing } from "./signing.js";
import { play } from "../../diagnosis/sounds.js";

// By the key's place, so that they lie under three fingers on any keyboard layout.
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
const BUTTON_OF_KEY = { Backspace: "undo", t: "type-totals", x: "none-seen", Enter: "finish" };
const TONES = { enough: "success", useThin: "danger" };

const draft = new Draft();
const signing = new Signing(draft);
const number = new Intl.NumberFormat(document.documentElement.lang, { maximumFractionDigits: 0 });
let film = location.hash === "#thin" ? "thin" : "thick";
let wasWarned = false;

const progress = () => FILMS[film].progress(draft.counts(film), rules[film]);
const sound = (name) => byId("sound", HTMLInputElement).checked && play(name);

/** @param {string} step */
function count(step) {
  const before = progress().signal;
  const counted = { ...draft.get(film) };
  for (const [name, n] of Object.entries(FILMS[film].steps[step])) counted[name] += n;
  draft.set(film, counted);
  const { signal } = progress();
  sound(signal && signal !== before ? signal : step);
}

async function noneSeen() {
  const before = draft.get("thick");
  const isShort = before.fields < rules.thick.minimum_fields;
  if (isShort) draft.set("thick", { ...before, fields: rules.thick.minimum_fields });
  await signing.open();
  // It was not signed, so the fields that nobody counted must not stay.
  if (isShort && !draft.review.finished_at) draft.undo("thick");
}

function show() {
  showMessage("trouble", draft.trouble);
  byId("way-on").hidden = !draft.isClosed;
  if (!draft.review) return;
  const needsEyes = Boolean(draft.clash) || (draft.trouble && draft.trouble !== text.offline);
  if (needsEyes && !wasWarned) sound("trouble");
  wasWarned = Boolean(needsEyes);
  showClash(draft);
  for (const control of all("[data-needs-review]")) control.removeAttribute("disabled");
  for (const part of all("[data-of]")) part.hidden = part.dataset.of !== film;
  for (const tab of all("[data-film]")) tab.ariaPressed = String(tab.dataset.film === film);
  for (const total of all(`[data-of=${film}] [data-total]`)) {
    setText(total, number.format(draft.get(film)[total.dataset.total]));
  }
  showProgress();
  setText(byId("saved"), draft.isSaved ? text.saved : text.saving);
  byId("undo", HTMLButtonElement).disabled = draft.counts(film).length < 2;
  const hasParasites = (name) => draft.get(name).asexual || draft.get(name).gametocytes;
  byId("none-seen").hidden = film !== "thick" || Object.keys(FILMS).some(hasParasites);
  const patient = byId("patient");
  if (patient && patient.dataset.code !== draft.review.patient) setText(patient, draft.review.patient);
}

function showProgress() {
  const { unit, n, target, signal, density } = progress();
  const figures = { n: number.format(n), target: number.format(target) };
  setText(byId("progress-text"), fill(text[unit], figures));
  setText(byId("density"), density ? fill(text.density, { density: number.format(density) }) : "");
  Object.assign(byId("progress-bar"), { max: target, value: n });
  setText(byId("signal"), text[signal] ?? "");
  byId("progress").className = `progress ${TONES[signal] ?? ""}`;
}

draft.addEventListener("change", show);

// Counting on the way down keeps up with two thumbs, and leaves the focus where it was.
for (const button of all("[data-step]")) {
  button.addEventListener("pointerdown", (event) => {
    event.preventDefault();
    if (draft.review && event.button === 0) count(button.dataset.step);
  });
  button.addEventListener("click", (event) => event.detail === 0 && count(button.dataset.step));
  button.addEventListener("contextmenu", (event) => event.preventDefault());
}

byId("undo").addEventListener("click", () => {
  draft.undo(film);
  sound("undo");
});
byId("type-totals").addEventListener("click", () => typeTotals(draft, film));
byId("none-seen").addEventListener("click", noneSeen);
byId("finish").addEventListener("click", () => signing.open());
byId("leave", HTMLFormElement).addEventListener("submit", async (event) => {
  event.preventDefault();
  await draft.save();
  byId("leave", HTMLFormElement).submit();
});
byId("photos", HTMLAnchorElement)?.addEventListener("click", async (event) => {
  event.preventDefault();
  if (await draft.save()) location.assign(byId("photos", HTMLAnchorElement).href);
});

/** Leave no control focused, so that Space counts a field and does not press it again. */
function releaseFocus() {
  if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
}

document.addEventListener("click", (event) => {
  const tab = closestTo(event, "[data-film]");
  if (tab) {
    film = tab.dataset.film;
    history.replaceState(null, "", `#${film}`);
    show();
  }
  closestTo(event, "[data-close]")?.closest("dialog").close();
  if (event.detail && !document.querySelector("dialog[open]")) releaseFocus();
});
for (const dialog of all("dialog")) dialog.addEventListener("close", releaseFocus);

document.addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter") return event.preventDefault(); // It would go on to sign.
  if (event.ctrlKey || event.metaKey || event.altKey || !draft.review) return;
  if (document.querySelector("dialog[open]")) return;
  const pressesControl = [" ", "Enter"].includes(event.key) && closestTo(event, "a, button, input");
  const step = STEP_OF_PLACE[event.code];
  const button = byId(BUTTON_OF_KEY[event.key] ?? BUTTON_OF_KEY[event.key.toLowerCase()]);
  if (pressesControl || !(step || button)) return;
  event.preventDefault();
  if (event.repeat) return;
  if (step) count(step);
  else if (!button.hidden) button.click();
});

addEventListener("beforeunload", (event) => draft.isSafe || event.preventDefault());

// A phone that locks its screen would swallow the next presses.
const keepAwake = () => document.hidden || navigator.wakeLock?.request().catch(() => {});
document.addEventListener("visibilitychange", keepAwake);
keepAwake();

draft.save();
