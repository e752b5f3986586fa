// What each control of the capture page does.

import * as scanner from "./scanner.js";
import { Sender } from "./sender.js";
import * as server from "./server.js";
import * as store from "./store.js";
import { draw, element, say, showProblem } from "./view.js";

const MAX_BYTES = Number(document.body.dataset.maxBytes);

// What is on screen.
let kept;
let slide;
let correctingId;
let pairingSecret;
let saving = 0;

const sender = new Sender({
  shownSlide: () => slide,
  onChange: refresh,
  onRevoked: () => showProblem(say("revoked")),
});

// A reload returns to the slide. A new visit asks for codes, since another may be on the stage.
const openSlide = (id) => sessionStorage.setItem("slide", id ?? "");

async function refresh() {
  kept = await store.everything();
  const own = (id) => kept.slides.find((each) => each.id === id && each.owner === kept.pairing?.owner);
  slide = own(sessionStorage.getItem("slide"));
  const correcting = own(correctingId);
  let screen = slide && !correcting ? "shoot" : "codes";
  if (!kept.pairing) screen = "unpaired";
  if (pairingSecret) screen = "pair";
  draw(kept, { screen, slide, correcting, sender });
}

function on(target, type, handler) {
  target.addEventListener(type, async (event) => {
    if (type === "submit") event.preventDefault();
    try {
      await handler(event);
      await refresh();
    } catch (error) {
      if (error instanceof server.Unreachable) showProblem(say("noServer"));
      else showProblem(error instanceof server.Refusal ? error.message : say("noStorage"));
    }
    sender.wake();
  });
}

// Emptying the input lets the same file be chosen again.
function takeFiles(input) {
  const files = [...input.files];
  input.value = "";
  showProblem("");
  return files;
}

async function scanned(input) {
  const [file] = takeFiles(input);
  const text = file && (await scanner.scan(file).catch(() => null));
  if (file && !text) showProblem(say("noBarcode"));
  return text;
}

const secretIn = (link) => link?.match(/#pair=([\w-]+)$/)?.[1];

function readLink() {
  pairingSecret = secretIn(location.hash);
  history.replaceState(null, "", location.pathname);
}

async function unpair(pairing) {
  await store.endPairing(pairing.token);
  await store.forgetSlides(() => true);
  await server.revoke(pairing).catch((error) => {
    if (error.status !== 401) showProblem(say("notRevoked"));
  });
}

on(window, "hashchange", readLink);

on(element("scan-pairing"), "change", async ({ target }) => {
  pairingSecret = secretIn(await scanned(target));
  if (!pairingSecret) showProblem(say("noBarcode"));
});

on(element("pair"), "submit", async ({ submitter }) => {
  showProblem("");
  submitter.disabled = true;
  const pairing = await server
    .pair(pairingSecret, element("device").value)
    .finally(() => (submitter.disabled = false));
  if (kept.pairing) await unpair(kept.pairing);
  await store.setPairing(pairing);
  pairingSecret = undefined;
  openSlide(null);
  navigator.storage?.persist?.();
});

on(element("unpair"), "click", async () => {
  if (confirm(say("confirmUnpair"))) await unpair(kept.pairing);
});

for (const input of document.querySelectorAll("[data-fills]")) {
  on(input, "change", async () => {
    const text = await scanned(input);
    if (text) element(input.dataset.fills).value = text;
  });
}

// A hand scanner ends each code with Enter.
element("patient").addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  element("slide").focus();
});

on(element("codes"), "submit", async ({ target }) => {
  const codes = { patient: element("patient").value.trim(), slide: element("slide").value.trim() };
  const wrong = kept.slides.find(({ id }) => id === correctingId);
  target.reset();
  showProblem("");
  openSlide(await (wrong ? store.correctSlide(wrong, codes) : store.addSlide(kept.pairing, codes)));
  correctingId = undefined;
});

on(element("keep-codes"), "click", () => {
  element("codes").reset();
  correctingId = undefined;
});

on(element("next-slide"), "click", async () => {
  const { id } = slide;
  openSlide(null);
  await store.forgetSlides((each, photos) => each.id === id && !photos.length);
});

for (const input of [element("shoot"), element("choose")]) {
  // The slide is the one on screen when the camera opened, whatever changes behind it.
  let aimedAt;
  input.addEventListener("click", () => (aimedAt = slide));
  on(input, "change", async () => {
    const destination = aimedAt ?? slide;
    aimedAt = undefined;
    saving++;
    for (const file of takeFiles(input)) {
      if (file.size > MAX_BYTES) showProblem(say("tooLarge"));
      else await store.addPhoto(destination, file).catch(() => showProblem(say("notSaved")));
    }
    saving--;
  });
}

const ACTIONS = {
  confirm: (ids) => store.updateSlide(ids.slide, { state: "ready" }),
  retry: (ids) => store.setRefusal(ids.photo, null),
  discard: (ids) => confirm(say("confirmDiscard")) && store.discardPhoto(ids.photo),
  resume: (ids) => openSlide(ids.slide),
  correct(ids) {
    const wrong = kept.slides.find(({ id }) => id === ids.slide);
    correctingId = wrong.id;
    element("patient").value = wrong.patient;
    element("slide").value = wrong.slide;
  },
};

for (const list of ["questions", "photos", "slides"]) {
  on(element(list), "click", ({ target }) =>
    ACTIONS[target.dataset.do]?.(target.closest("[data-slide]").dataset),
  );
}

addEventListener("online", () => sender.wake());
document.addEventListener("visibilitychange", () => document.hidden || sender.wake());
addEventListener("beforeunload", (event) => saving && event.preventDefault());

readLink();
try {
  await store.forgetSlides(() => false);
  await refresh();
  sender.wake();
} catch {
  showProblem(say("noStorage"));
}
scanner.prepare();
// Absent over plain HTTP, and it fails with no network. The page works without it.
navigator.serviceWorker?.register("worker.js").catch(() => {});
