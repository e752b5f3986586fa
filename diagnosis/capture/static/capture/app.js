// What each control of the capture page does.

import * as scanner from "./scanner.js";
import * as server from "./server.js";
import * as store from "./store.js";
import { Uploader } from "./uploader.js";
import { draw, element, say, showProblem, showUnsaved } from "./view.js";

/** @import { Pairing, Slide, Stored } from "./types.js" */

const MAX_BYTES = Number(document.body.dataset.maxBytes);

/** @param {string} id */
const input = (id) => /** @type {HTMLInputElement} */ (element(id));
const codesForm = /** @type {HTMLFormElement} */ (element("codes"));

// What is on screen.
/** @type {Stored} */
let kept = { slides: [], photos: [] };
/** @type {Slide | undefined} */
let slide;
/** @type {string | undefined} */
let correctingId;
/** @type {string | undefined} */
let pairingSecret;
let saving = 0;

const uploader = new Uploader({
  shownSlide: () => slide,
  redraw,
  warn: (word) => showProblem(say(word)),
});

/**
 * A reload returns to the slide. A new visit asks for codes, since another may be on the stage.
 * @param {string | null} id
 */
function openSlide(id) {
  sessionStorage.setItem("slide", id ?? "");
  input("film").value = "";
}

/** @param {string | null | undefined} id */
const ownSlide = (id) => kept.slides.find((each) => each.id === id && each.owner === kept.pairing?.owner);

async function redraw() {
  showUnsaved(store.heldCount());
  // While storage is away the page stays as it is, so that photos can still be taken.
  const stored = await store.everything().catch(() => null);
  if (!stored) return;
  kept = stored;
  slide = ownSlide(sessionStorage.getItem("slide"));
  const correcting = ownSlide(correctingId);
  let screen = slide && !correcting ? "shoot" : "codes";
  if (!kept.pairing) screen = "unpaired";
  if (pairingSecret) screen = "pair";
  draw(kept, { screen, slide, correcting, uploader });
}

/** @type {(target: EventTarget, type: string, handler: (event: Event) => unknown) => void} */
function on(target, type, handler) {
  target.addEventListener(type, async (event) => {
    if (type === "submit") event.preventDefault();
    try {
      await handler(event);
      await redraw();
    } catch (error) {
      if (error instanceof server.Unreachable) showProblem(say("noServer"));
      else showProblem(error instanceof server.Refusal ? error.message : say("noStorage"));
    }
    uploader.wake();
  });
}

/**
 * Empties the input, so that the same file can be chosen again.
 * @param {HTMLInputElement} chooser
 */
function takeFiles(chooser) {
  const files = [...(chooser.files ?? [])];
  chooser.value = "";
  showProblem("");
  return files;
}

/** @param {HTMLInputElement} chooser */
async function scanned(chooser) {
  const [file] = takeFiles(chooser);
  const text = file && (await scanner.scan(file).catch(() => null));
  if (file && !text) showProblem(say("noBarcode"));
  return text;
}

/** @param {string | null} link */
const secretIn = (link) => link?.match(/#pair=([\w-]+)$/)?.[1];

function readLink() {
  pairingSecret = secretIn(location.hash);
  history.replaceState(null, "", location.pathname);
}

/** @param {Pairing} pairing */
async function unpair(pairing) {
  await store.endPairing(pairing.token);
  await store.forgetSlides(() => true);
  await server.revoke(pairing).catch((error) => {
    if (error.status !== 401) showProblem(say("notRevoked"));
  });
}

on(window, "hashchange", readLink);

on(element("scan-pairing"), "change", async () => {
  pairingSecret = secretIn(await scanned(input("scan-pairing")));
  if (!pairingSecret) showProblem(say("noBarcode"));
});

on(element("pair"), "submit", async () => {
  showProblem("");
  const button = input("send-pairing");
  button.disabled = true;
  const pairing = await server
    .pair(pairingSecret ?? "", input("device").value)
    .finally(() => (button.disabled = false));
  if (kept.pairing) await unpair(kept.pairing);
  await store.setPairing(pairing);
  pairingSecret = undefined;
  openSlide(null);
  navigator.storage?.persist?.();
});

on(element("unpair"), "click", async () => {
  if (kept.pairing && confirm(say("confirmUnpair"))) await unpair(kept.pairing);
});

for (const name of ["patient", "slide", "label"]) {
  on(element(`scan-${name}`), "change", async () => {
    // A label that Smearlab printed has both codes, one on each line.
    const lines = (await scanned(input(`scan-${name}`)))?.trim().split("\n") ?? [];
    if (lines.length === 2) {
      [input("patient").value, input("slide").value] = lines;
      codesForm.requestSubmit();
    } else if (lines.length) input(name === "patient" ? name : "slide").value = lines.join(" ");
  });
}

// A hand scanner ends each code with Enter.
element("patient").addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  element("slide").focus();
});

on(codesForm, "submit", async () => {
  if (!kept.pairing) return;
  const codes = { patient: input("patient").value.trim(), slide: input("slide").value.trim() };
  const wrong = ownSlide(correctingId);
  codesForm.reset();
  showProblem("");
  openSlide(await (wrong ? store.correctSlide(wrong, codes) : store.addSlide(kept.pairing, codes)));
  correctingId = undefined;
});

on(element("keep-codes"), "click", () => {
  codesForm.reset();
  correctingId = undefined;
});

on(element("next-slide"), "click", async () => {
  const id = slide?.id;
  await store.forgetSlides((each, photos) => each.id === id && !photos.length);
  openSlide(null);
});

for (const chooser of [input("shoot"), input("choose")]) {
  // The slide is the one on screen when the camera opened, whatever changes behind it.
  /** @type {Slide | undefined} */
  let aimedAt;
  chooser.addEventListener("click", () => (aimedAt = slide));
  on(chooser, "change", async () => {
    const destination = aimedAt ?? slide;
    aimedAt = undefined;
    const film = input("film").value;
    saving++;
    for (const file of takeFiles(chooser)) {
      if (file.size > MAX_BYTES) showProblem(say("tooLarge"));
      else if (!destination) showProblem(say("notSaved"));
      else await store.addPhoto(destination, file, film).catch(() => showProblem(say("notSaved")));
    }
    saving--;
  });
}

/** @type {Record<string, (slide: Slide, photoId: string) => unknown>} */
const ACTIONS = {
  confirm: ({ id, state, round }) =>
    store.updateSlide(id, {
      state: "unchecked",
      ...(state === "newPatient" ? { mayCreate: true } : { reopenRound: round }),
    }),
  retry: (_, photoId) => store.setRefusal(photoId, null),
  discard: (_, photoId) => confirm(say("confirmDiscard")) && store.discardPhoto(photoId),
  resume: ({ id }) => openSlide(id),
  correct(wrong) {
    correctingId = wrong.id;
    input("patient").value = wrong.patient;
    input("slide").value = wrong.slide;
  },
};

for (const list of ["questions", "photos", "slides"]) {
  on(element(list), "click", (event) => {
    const target = /** @type {HTMLElement} */ (event.target);
    const row = target.closest("[data-slide]");
    const chosen = ownSlide(row?.getAttribute("data-slide"));
    return chosen && ACTIONS[target.dataset.do ?? ""]?.(chosen, row?.getAttribute("data-photo") ?? "");
  });
}

addEventListener("online", () => uploader.wake());
document.addEventListener("visibilitychange", () => document.hidden || uploader.wake());
addEventListener("beforeunload", (event) => {
  if (saving || store.heldCount()) event.preventDefault();
});

readLink();
await store.forgetSlides(() => false).catch(() => showProblem(say("noStorage")));
await redraw();
uploader.wake();
scanner.prepare();
// Absent over plain HTTP, and it fails with no network. The page works without it.
navigator.serviceWorker?.register("worker.js").catch(() => {});
