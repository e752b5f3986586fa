// Draws the page from what the phone keeps. Everything that people typed goes in as text.

import { isUnsent } from "./store.js";

/** @import { Pairing, Photo, Slide, Stored } from "./types.js" */
/** @import { Uploader } from "./uploader.js" */

/** @param {string} id */
export const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

const WORDS = JSON.parse(element("words").textContent ?? "");
const NUMBERS = new Intl.NumberFormat(document.documentElement.lang);
// The states in which a slide waits for a person, and how they may let it through.
/** @type {Record<string, string | null>} */
const CONFIRMATIONS = {
  newPatient: "createPatient",
  signedSlide: "addAnyway",
  otherPatient: null,
  badCodes: null,
  erased: null,
};

/** @type {(photo: Photo, slide: Slide) => boolean} */
const isStuck = (photo, slide) =>
  isUnsent(photo) && Boolean(photo.refusal || slide.state in CONFIRMATIONS);

/**
 * @param {string} name
 * @param {Record<string, any>} values
 */
export function say(name, values = {}) {
  return String(WORDS[name]).replace(/\{(\w+)\}/g, (_, key) =>
    typeof values[key] === "number" ? NUMBERS.format(values[key]) : values[key],
  );
}

/**
 * Says how many photos exist only in this page's memory.
 * @param {number} n
 */
export function showUnsaved(n) {
  element("unsaved").hidden = !n;
  setText("unsaved", n ? say("unsaved", { n }) : "");
}

/** @param {string} text */
export function showProblem(text) {
  Object.assign(element("problem"), { textContent: text, hidden: !text });
  if (text) scrollTo(0, 0);
}

/**
 * Leaves equal text alone: screen readers announce every write to a live region.
 * @type {(id: string, text: string) => void}
 */
function setText(id, text) {
  if (element(id).textContent !== text) element(id).textContent = text;
}

/** @type {(template: string, ids: object, parts: Record<string, string | object>) => HTMLElement} */
function stamp(template, ids, parts) {
  const { content } = /** @type {HTMLTemplateElement} */ (element(template));
  const node = /** @type {HTMLElement} */ (content.children[0].cloneNode(true));
  Object.assign(node.dataset, ids);
  for (const [name, properties] of Object.entries(parts)) {
    const part = node.querySelectorAll(`[data-part="${name}"]`)[0];
    Object.assign(part, typeof properties === "string" ? { textContent: properties } : properties);
  }
  return node;
}

/**
 * Sets a list's rows. Unchanged ones stay, so that a button does not vanish under a finger.
 * @type {(id: string, nodes: Element[]) => void}
 */
function fill(id, nodes) {
  const old = [...element(id).children];
  const kept = nodes.map((node) => old.find((each) => each.isEqualNode(node)) ?? node);
  old.filter((node) => !kept.includes(node)).forEach((node) => node.remove());
  kept.forEach((node, index) => {
    const there = element(id).children[index] ?? null;
    if (there !== node) element(id).insertBefore(node, there);
  });
}

/**
 * @param {Stored} stored
 * @param {{screen: string, slide?: Slide, correcting?: Slide, uploader: Uploader}} state
 */
export function draw({ pairing, slides, photos }, { screen, slide, correcting, uploader }) {
  for (const section of document.querySelectorAll("[data-screen]")) {
    section.toggleAttribute("hidden", section.getAttribute("data-screen") !== screen);
  }
  setText("person", pairing?.person ?? "");
  setText("site", pairing?.siteName ?? "");
  element("demo").hidden = !pairing?.isDemo;
  element("correcting").hidden = element("keep-codes").hidden = !correcting;

  /** @param {Slide} slide */
  const photosOf = ({ id }) => photos.filter((photo) => photo.slideId === id);
  /** @param {Slide[]} some */
  const unsentOf = (some) => some.flatMap(photosOf).filter(isUnsent).length;
  const own = slides.filter((each) => each.owner === pairing?.owner);
  const stuck = own.flatMap((each) => photosOf(each).filter((photo) => isStuck(photo, each))).length;
  drawOutbox(pairing, { going: unsentOf(own) - stuck, stuck }, uploader);
  drawHeld(slides.filter((each) => !own.includes(each)), unsentOf);

  const inUse = own.filter((each) => each === slide || unsentOf([each]));
  const asking = inUse.filter((each) => each.state in CONFIRMATIONS && each !== correcting);
  fill("questions", asking.map(question));
  const earlier = own.filter((each) => photosOf(each).length).reverse();
  element("earlier").hidden = !earlier.length;
  fill("slides", earlier.map((each) => earlierSlide(each, unsentOf([each]))));
  if (slide) drawSlide(slide, photosOf(slide), uploader);
  else clearSlide();
}

/** @type {(pairing: Pairing | undefined, counts: {going: number, stuck: number}, uploader: Uploader) => void} */
function drawOutbox(pairing, { going, stuck }, { offline }) {
  const lines = [];
  if (offline) lines.push(say("offline"));
  if (going) lines.push(say("waiting", { n: going }));
  if (stuck) lines.push(say("stuck", { n: stuck }));
  const tone = offline || stuck ? "warning" : going ? "info" : "success";
  Object.assign(element("outbox"), { hidden: !pairing, className: `banner ${tone}` });
  setText("outbox", lines.join(" ") || say("allSent"));
}

/**
 * Says whose photos wait, but not their codes: the phone's present owner may be of another site.
 * @type {(slides: Slide[], unsentOf: (some: Slide[]) => number) => void}
 */
function drawHeld(slides, unsentOf) {
  const people = new Map(slides.map(({ owner, person }) => [owner, person]));
  const notices = [...people].flatMap(([owner, person]) => {
    const n = unsentOf(slides.filter((slide) => slide.owner === owner));
    const properties = { className: "notice warning", textContent: say("held", { person, n }) };
    return n ? [Object.assign(document.createElement("p"), properties)] : [];
  });
  fill("held", notices);
}

/** @param {Slide} slide */
function question(slide) {
  const confirmation = CONFIRMATIONS[slide.state];
  return stamp("question", { slide: slide.id }, {
    text: say(slide.state, slide),
    codes: say("codes", slide),
    confirm: confirmation ? say(confirmation) : { hidden: true },
  });
}

/** @type {(slide: Slide, n: number) => HTMLElement} */
function earlierSlide(slide, n) {
  const parts = { codes: say("codes", slide), unsent: n ? say("unsent", { n }) : "" };
  return stamp("earlier-slide", { slide: slide.id }, parts);
}

function clearSlide() {
  for (const id of ["patient-code", "slide-code", "about", "total", "photos"]) element(id).replaceChildren();
}

/** @type {(slide: Slide, photos: Photo[], uploader: Uploader) => void} */
function drawSlide(slide, photos, uploader) {
  setText("patient-code", slide.patient);
  setText("slide-code", slide.slide);
  const name = uploader.shown.slideId === slide.id ? uploader.shown.name : "";
  setText("about", slide.state === "unchecked" ? say("unchecked") : name);

  const totals = (slide.totals ?? []).map(({ counted, target, text, note }) =>
    stamp("film-total", {}, { text, note, bar: { max: target, value: counted, ariaLabel: text } }),
  );
  fill("total", totals);

  const rows = photos.map((photo) => {
    const { state, tone = "", cells = "", suspects, note = "" } = photoStatus(photo, slide, photos, uploader);
    return stamp("photo", { slide: slide.id, photo: photo.id, state }, {
      name: say("photo", { n: photo.number }),
      cells,
      suspects: suspects ? say("suspects", { n: suspects }) : "",
      state: { textContent: say(state), className: `badge ${tone}` },
      note,
      choices: { hidden: !isStuck(photo, slide) },
    });
  });
  fill("photos", rows.reverse());
}

/**
 * @typedef {{state: string, tone?: string, note?: string, cells?: string, suspects?: number | null}} Status
 * @type {(photo: Photo, slide: Slide, photos: Photo[], uploader: Uploader) => Status}
 */
function photoStatus(photo, slide, photos, uploader) {
  if (isUnsent(photo)) {
    if (photo.refusal) return { state: "refused", tone: "danger", note: photo.refusal };
    return uploader.sending === photo.id ? { state: "sending", tone: "info" } : { state: "kept" };
  }
  if (photos.find(({ fieldId }) => fieldId === photo.fieldId) !== photo) {
    return { state: "repeat", note: say("countedOnce") };
  }
  const field = slide.fields?.find(({ id }) => id === photo.fieldId);
  if (!field) {
    const gone = slide.fields && slide.askedAbout?.includes(photo.id);
    return gone ? { state: "repeat", note: say("elsewhere") } : { state: "queued", tone: "info" };
  }
  if (field.rejection) return { state: "rejected", tone: "warning" };
  if (field.status === "failed") return { state: "failed", tone: "danger", note: field.error };
  if (field.status !== "done") return { state: field.status, tone: "info" };
  const [state, tone] = field.advice ? ["retake", "warning"] : ["done", "success"];
  return { state, tone, cells: field.cells, suspects: field.suspects, note: field.advice };
}
