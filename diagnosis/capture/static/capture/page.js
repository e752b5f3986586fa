// What the controls do that both pages have: a slide's own scan page, and the paired phone's.

import * as barcodes from "./barcodes.js";
import { Scanning } from "./scanning.js";
import * as server from "./server.js";
import * as sources from "./sources.js";
import * as store from "./store.js";
import { Uploader } from "./uploader.js";
import { draw, drawWaiting, element, fileNames, say, showProblem, showUnsaved } from "./view.js";

/** @import { Slide, SlideRef, Source, Stored } from "./types.js" */

const MAX_BYTES = Number(element("capture").dataset.maxBytes);
// A phone with no network starts its scan without the server's answer.
const LONGEST_WAIT_FOR_A_CHECK_MS = 3000;

/** @param {string} id */
export const input = (id) => /** @type {HTMLInputElement} */ (element(id));

/** What is on screen. A page may set `screen` to show one of its own. */
export const page = {
  /** @type {Stored} */
  kept: { slides: [], photos: [] },
  /** @type {Slide | undefined} */
  slide: undefined,
  slideId: "",
  correctingId: "",
  screen: "",
  /** @type {(slide?: Slide) => void} */
  onDraw() {},
};
let saving = 0;
let drawnScreen = "";

export const scanning = new Scanning(() => {
  redraw();
  uploader.wake();
});
export const uploader = new Uploader({
  shownSlide: () => page.slide,
  isScanning: () => scanning.isRunning,
  redraw,
  warn: (word) => showProblem(say(word)),
  frameDropped: (...dropped) => scanning.frameDropped(...dropped),
});

/** @param {string | null | undefined} id */
const ownSlide = (id) => page.kept.slides.find((each) => each.id === id && each.owner === page.kept.sender?.owner);
export const shownCheck = () => (uploader.shown?.slideId === page.slideId ? uploader.shown : undefined);

export async function redraw() {
  showUnsaved(store.refusedCount());
  // While storage is away the page stays as it is, so that photos can still be taken.
  const stored = await store.everything().catch(() => null);
  if (!stored) return;
  page.kept = stored;
  const slide = (page.slide = ownSlide(page.slideId));
  const correcting = ownSlide(page.correctingId);
  const screen = page.screen || (!stored.sender ? "unpaired" : slide && !correcting ? "slide" : "choose");
  if (slide && screen === "slide") scanning.follow(slide, shownCheck());
  else scanning.stop("stopped");
  draw(stored, { screen, slide, correcting, uploader, check: shownCheck() });
  if (screen === "choose" && drawnScreen !== screen) listWaiting();
  drawnScreen = screen;
  page.onDraw(slide);
}

/** @type {(target: EventTarget, type: string, handler: (event: Event) => unknown) => void} */
export function on(target, type, handler) {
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
 * Shows a slide, or none. Its scan starts by itself, unless it has been scanned before.
 * @param {string} id
 * @param {() => Promise<Source>} source
 * @param {boolean} asksFirst
 */
export async function openSlide(id, source = sources.camera, asksFirst = false) {
  scanning.reset();
  Object.assign(page, { slideId: id, correctingId: "" });
  input("film").value = input("search").value = "";
  await redraw();
  if (!page.slide) return;
  const checked = uploader.wake();
  const patience = new Promise((resolve) => setTimeout(resolve, LONGEST_WAIT_FOR_A_CHECK_MS));
  // The page of a slide was just served, so its check is worth waiting for.
  await (page.kept.sender?.token ? Promise.race([checked, patience]) : checked);
  const { slide } = page;
  if (slide?.id !== id || element("scan").dataset.status) return;
  if (!["ready", "unchecked"].includes(slide.state)) return scanning.show("");
  if (scanning.askIfScanned(slide, shownCheck())) return;
  if (asksFirst) scanning.show("nextSlide", slide);
  else scanning.start(slide, source);
}

/** @param {SlideRef} which */
export async function choose(which) {
  const { sender } = page.kept;
  const wrong = ownSlide(page.correctingId);
  if (!sender) return;
  showProblem("");
  if (!wrong) return openSlide(await store.addSlide(sender, which));
  const id = await store.correctSlide(wrong, which);
  page.correctingId = "";
  if (wrong.id === page.slideId) await openSlide(id);
}

/** Resolves to the slides that are listed, or to none if the server does not answer. */
async function listWaiting() {
  const { sender } = page.kept;
  const search = input("search").value;
  const slides = sender && (await server.waitingSlides(sender, search).catch(() => undefined));
  if (search === input("search").value) drawWaiting(slides);
  return slides ?? [];
}

async function chooseByCode() {
  const exact = (await listWaiting()).find((each) => each.is_exact);
  if (exact) await choose({ serverId: exact.id, slide: exact.slide });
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
export async function barcodeIn(chooser) {
  const [file] = takeFiles(chooser);
  const text = file && (await barcodes.read(file).catch(() => null));
  if (file && !text) showProblem(say("noBarcode"));
  return text;
}

/** @type {(slide: Slide | undefined, files: File[]) => Promise<void>} */
async function addFiles(slide, files) {
  const film = input("film").value;
  const videos = files.filter(({ type }) => type.startsWith("video/"));
  saving++;
  for (const file of files.filter((each) => !videos.includes(each))) {
    if (file.size > MAX_BYTES) showProblem(say("tooLarge"));
    else if (!slide) showProblem(say("notSaved"));
    else {
      await store.addPhoto(slide, file, film).then(
        (id) => fileNames.set(id, file.name),
        () => showProblem(say("notSaved")),
      );
    }
  }
  saving--;
  if (videos.length > 1) showProblem(say("oneVideo"));
  else if (slide && videos.length) await scanning.start(slide, () => sources.recording(videos[0]));
}

on(element("read-label"), "change", async () => {
  const lines = (await barcodeIn(input("read-label")))?.trim().split("\n") ?? [];
  // A label that Smearlab printed has both codes, and so needs no network.
  if (lines.length === 2) return choose({ patient: lines[0], slide: lines[1] });
  input("search").value = lines.join(" ");
  if (lines.length) await chooseByCode();
});
on(element("find"), "submit", chooseByCode);
element("search").addEventListener("input", listWaiting);
on(element("waiting"), "click", ({ target }) => {
  const row = /** @type {HTMLElement} */ (target).closest("button")?.dataset;
  return row && choose({ serverId: Number(row.serverId), slide: row.code ?? "" });
});
on(element("keep-slide"), "click", () => (page.correctingId = ""));

on(element("start-scan"), "click", () => page.slide && scanning.goOn(page.slide));
on(element("stop-scan"), "click", () => scanning.stop("stopped"));

for (const chooser of [input("shoot"), input("choose")]) {
  // The slide is the one on screen when the camera opened, whatever changes behind it.
  /** @type {Slide | undefined} */
  let aimedAt;
  chooser.addEventListener("click", () => {
    aimedAt = page.slide;
    scanning.stop("stopped");
  });
  on(chooser, "change", () => {
    const destination = aimedAt ?? page.slide;
    aimedAt = undefined;
    return addFiles(destination, takeFiles(chooser));
  });
}
addEventListener("dragover", (event) => event.preventDefault());
on(window, "drop", (event) => {
  event.preventDefault();
  return addFiles(page.slide, [...(/** @type {DragEvent} */ (event).dataTransfer?.files ?? [])]);
});

/** @type {Record<string, (slide: Slide, photoId: string) => unknown>} */
const ACTIONS = {
  confirm: ({ id, round }) => store.updateSlide(id, { state: "unchecked", reopenRound: round }),
  retry: (_, photoId) => store.setRefusal(photoId, null),
  discard: (_, photoId) => confirm(say("confirmDiscard")) && store.discardPhoto(photoId),
  async discardAll({ id }) {
    const unsent = page.kept.photos.filter((photo) => photo.slideId === id && store.isUnsent(photo));
    if (!confirm(say("confirmDiscardAll", { n: unsent.length }))) return;
    for (const photo of unsent) await store.discardPhoto(photo.id);
  },
  resume: ({ id }) => openSlide(id),
  correct: ({ id }) => (page.correctingId = id),
};

for (const list of ["questions", "photo-list", "slides"]) {
  on(element(list), "click", (event) => {
    const target = /** @type {HTMLElement} */ (event.target);
    const row = target.closest("[data-slide]");
    const chosen = ownSlide(row?.getAttribute("data-slide"));
    return chosen && ACTIONS[target.dataset.do ?? ""]?.(chosen, row?.getAttribute("data-photo") ?? "");
  });
}

addEventListener("online", () => uploader.wake());
document.addEventListener("visibilitychange", () => document.hidden || uploader.wake());
setInterval(() => drawnScreen === "choose" && page.kept.sender?.token && !document.hidden && listWaiting(), 10_000);
addEventListener("beforeunload", (event) => {
  if (saving || store.heldCount()) event.preventDefault();
});
