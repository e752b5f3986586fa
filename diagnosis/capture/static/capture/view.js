// Draws the page from what the device keeps. Everything that people typed goes in as text.

import { isUnsent } from "./store.js";

/** @import { Listed, Photo, Slide, Stored } from "./types.js" */
/** @import { Uploader } from "./uploader.js" */

/** @param {string} id */
export const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

const WORDS = JSON.parse(element("capture-words").textContent ?? "");
const NUMBERS = new Intl.NumberFormat(document.documentElement.lang);
// The states in which a slide waits for a person.
const QUESTIONS = ["closedSlide", "unknownSlide", "otherPatient", "gone"];

/** @type {Map<string, string>} By photo. They are not stored, since one may name the patient. */
export const fileNames = new Map();

/** @type {(photo: Photo, slide: Slide) => boolean} */
const isStuck = (photo, slide) =>
  isUnsent(photo) && Boolean(photo.refusal || QUESTIONS.includes(slide.state));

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
export function setText(id, text) {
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
 * @typedef {object} State
 * @property {string} screen
 * @property {Slide} [slide]
 * @property {Slide} [correcting]
 * @property {Uploader} uploader
 * @property {Uploader["shown"]} check
 */

/** @type {(stored: Stored, state: State) => void} */
export function draw({ sender, slides, photos }, { screen, slide, correcting, uploader, check }) {
  for (const section of document.querySelectorAll("[data-screen]")) {
    section.toggleAttribute("hidden", section.getAttribute("data-screen") !== screen);
  }
  element("correcting").hidden = element("keep-slide").hidden = !correcting;

  /** @param {Slide} slide */
  const photosOf = ({ id }) => photos.filter((photo) => photo.slideId === id);
  /** @param {Slide[]} some */
  const unsentOf = (some) => some.flatMap(photosOf).filter(isUnsent).length;
  const own = slides.filter((each) => each.owner === sender?.owner);
  const stuck = own.flatMap((each) => photosOf(each).filter((photo) => isStuck(photo, each))).length;
  element("outbox").hidden = !sender;
  drawOutbox({ going: unsentOf(own) - stuck, stuck }, uploader);
  drawHeld(slides.filter((each) => !own.includes(each)), unsentOf);

  const inUse = own.filter((each) => each === slide || unsentOf([each]));
  const asking = inUse.filter((each) => QUESTIONS.includes(each.state) && each !== correcting);
  fill("questions", asking.map((each) => question(each, unsentOf([each]))));
  const earlier = own.filter((each) => !correcting && (each.isScanned || photosOf(each).length)).reverse();
  element("earlier").hidden = !earlier.length;
  fill("slides", earlier.map((each) => earlierSlide(each, unsentOf([each]))));
  drawSlide(slide, slide ? photosOf(slide) : [], uploader, check);
}

/** @param {Listed[] | undefined} slides Undefined if the server did not answer. */
export function drawWaiting(slides) {
  setText("none-waiting", !slides ? say("noList") : slides.length ? "" : say("noneWaiting"));
  const rows = (slides ?? []).map(({ id, slide, patient, is_urgent: isUrgent }) => {
    const row = stamp("waiting-slide", {}, { code: slide, patient, urgent: { hidden: !isUrgent } });
    Object.assign(/** @type {HTMLElement} */ (row.firstElementChild).dataset, { serverId: id, code: slide });
    return row;
  });
  fill("waiting", rows);
}

/** @type {(counts: {going: number, stuck: number}, uploader: Uploader) => void} */
function drawOutbox({ going, stuck }, { trouble }) {
  const lines = [];
  if (trouble) lines.push(trouble);
  if (going) lines.push(say("waiting", { n: going }));
  if (stuck) lines.push(say("stuck", { n: stuck }));
  element("outbox").className = `small ${trouble || stuck ? "warning" : going ? "info" : "success"}`;
  setText("outbox", lines.join(" ") || say("allSent"));
}

/**
 * Says whose photos wait, but not their codes: the device's present user may be of another site.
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

/** @type {(slide: Slide, n: number) => HTMLElement} */
function question(slide, n) {
  return stamp("question", { slide: slide.id }, {
    text: say(slide.state, slide),
    unsent: n ? say("unsent", { n }) : "",
    confirm: { hidden: slide.state !== "closedSlide" },
    correct: { hidden: !n },
    discard: { hidden: !n },
  });
}

/** @type {(slide: Slide, n: number) => HTMLElement} */
function earlierSlide(slide, n) {
  return stamp("earlier-slide", { slide: slide.id }, { code: slide.slide, unsent: n ? say("unsent", { n }) : "" });
}

/** @type {(slide: Slide | undefined, all: Photo[], uploader: Uploader, check: State["check"]) => void} */
function drawSlide(slide, all, uploader, check) {
  setText("slide-code", slide?.slide ?? "");
  const patient = [check?.name, check?.patient].filter(Boolean).join(" · ");
  setText("about", slide?.state === "unchecked" && !check ? say("unchecked") : patient);
  setText("retention", check?.retention ?? "");
  const photos = all.filter(({ isFrame }) => !isFrame);
  const frames = (check?.frames?.kept ?? 0) + all.length - photos.length;
  setText("frames", frames ? say("frames", { n: frames }) : "");
  setText("lost", check?.frames?.warning || (check?.frames?.lost ? say("lost", { n: check.frames.lost }) : ""));
  element("lost").className = check?.frames?.warning ? "notice warning" : "muted small";

  const totals = (check?.totals ?? []).map(({ counted, target, text, note }) => {
    const total = stamp("film-total", {}, { text, note, bar: { max: target, value: counted } });
    total.querySelector("progress")?.setAttribute("aria-label", text);
    return total;
  });
  fill("total", totals);
  element("suspects-box").hidden = !uploader.pictures.size || !check;
  fill("suspects", check ? [...uploader.pictures.values()].map((src) => stamp("suspect", {}, { picture: { src } })) : []);

  if (!slide) return fill("photo-list", []);
  const rows = photos.map((photo) => {
    const { state, tone = "", cells = "", suspects, note = "" } = photoStatus(photo, photos, uploader, check);
    return stamp("photo", { slide: slide.id, photo: photo.id, state }, {
      name: say("photo", { n: photo.number }),
      file: note ? (fileNames.get(photo.id) ?? "") : "",
      cells,
      suspects: suspects ? say("suspects", { n: suspects }) : "",
      state: { textContent: say(state), className: `badge ${tone}` },
      note,
      choices: { hidden: !photo.refusal },
    });
  });
  fill("photo-list", rows.reverse());
}

/**
 * @typedef {{state: string, tone?: string, note?: string, cells?: string, suspects?: number | null}} Status
 * @type {(photo: Photo, photos: Photo[], uploader: Uploader, check: State["check"]) => Status}
 */
function photoStatus(photo, photos, uploader, check) {
  if (isUnsent(photo)) {
    if (photo.refusal) return { state: "refused", tone: "danger", note: photo.refusal };
    return uploader.sending === photo.id ? { state: "sending", tone: "info" } : { state: "kept" };
  }
  if (photos.find(({ fieldId }) => fieldId === photo.fieldId) !== photo) {
    return { state: "repeat", note: say("countedOnce") };
  }
  const field = check?.fields?.find(({ id }) => id === photo.fieldId);
  if (!field) {
    const gone = check?.fields && check.askedAbout.includes(photo.id);
    return gone ? { state: "repeat", note: say("elsewhere") } : { state: "queued", tone: "info" };
  }
  if (field.rejection) return { state: "rejected", tone: "warning" };
  if (field.status === "failed") return { state: "failed", tone: "danger", note: field.error };
  if (field.status !== "done") return { state: field.status, tone: "info" };
  const [state, tone] = field.advice ? ["retake", "warning"] : ["done", "success"];
  return { state, tone, cells: field.cells, suspects: field.suspects, note: field.advice };
}
