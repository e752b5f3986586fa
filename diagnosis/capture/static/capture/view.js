// Draws the page from what the phone keeps. Everything that people typed goes in as text.

import { isUnsent } from "./store.js";

export const element = (id) => document.getElementById(id);

const WORDS = JSON.parse(element("words").textContent);
const NUMBERS = new Intl.NumberFormat(document.documentElement.lang);
// The states in which a slide waits for a person, and how they may let it through.
const CONFIRMATIONS = {
  newPatient: "createPatient",
  signedSlide: "addAnyway",
  otherPatient: null,
  badCodes: null,
};

const isStuck = (photo, slide) =>
  isUnsent(photo) && Boolean(photo.refusal || slide.state in CONFIRMATIONS);

export function say(name, values = {}) {
  return WORDS[name].replace(/\{(\w+)\}/g, (_, key) =>
    typeof values[key] === "number" ? NUMBERS.format(values[key]) : values[key],
  );
}

export function showProblem(text) {
  Object.assign(element("problem"), { textContent: text, hidden: !text });
  if (text) scrollTo(0, 0);
}

// Screen readers announce every write to a live region, even of the same text.
function setText(id, text) {
  if (element(id).textContent !== text) element(id).textContent = text;
}

function stamp(template, ids, parts) {
  const node = element(template).content.firstElementChild.cloneNode(true);
  Object.assign(node.dataset, ids);
  for (const [name, properties] of Object.entries(parts)) {
    const part = node.querySelector(`[data-part="${name}"]`);
    Object.assign(part, typeof properties === "string" ? { textContent: properties } : properties);
  }
  return node;
}

// Leaves unchanged rows in place, so that a button does not vanish under a finger.
function fill(id, nodes) {
  const old = [...element(id).children];
  const kept = nodes.map((node) => old.find((each) => each.isEqualNode(node)) ?? node);
  old.filter((node) => !kept.includes(node)).forEach((node) => node.remove());
  kept.forEach((node, index) => {
    const there = element(id).children[index] ?? null;
    if (there !== node) element(id).insertBefore(node, there);
  });
}

export function draw({ pairing, slides, photos }, { screen, slide, correcting, sender }) {
  for (const section of document.querySelectorAll("[data-screen]")) {
    section.hidden = section.dataset.screen !== screen;
  }
  setText("person", pairing?.person ?? "");
  setText("site", pairing?.siteName ?? "");
  element("demo").hidden = !pairing?.isDemo;
  element("correcting").hidden = element("keep-codes").hidden = !correcting;

  const photosOf = ({ id }) => photos.filter((photo) => photo.slideId === id);
  const unsentOf = (some) => some.flatMap(photosOf).filter(isUnsent).length;
  const own = slides.filter((each) => each.owner === pairing?.owner);
  const stuck = own.flatMap((each) => photosOf(each).filter((photo) => isStuck(photo, each))).length;
  drawOutbox(pairing, { going: unsentOf(own) - stuck, stuck }, sender);
  drawHeld(slides.filter((each) => !own.includes(each)), unsentOf);

  const asking = own.filter((each) => each.state in CONFIRMATIONS && each !== correcting);
  fill("questions", asking.map(question));
  const earlier = own.filter((each) => photosOf(each).length).reverse();
  element("earlier").hidden = !earlier.length;
  fill("slides", earlier.map((each) => earlierSlide(each, unsentOf([each]))));
  if (slide) drawSlide(slide, photosOf(slide), pairing.targetCells, sender);
  else clearSlide();
}

function drawOutbox(pairing, { going, stuck }, { offline }) {
  const lines = [];
  if (offline) lines.push(say("offline"));
  if (going) lines.push(say("waiting", { n: going }));
  if (stuck) lines.push(say("stuck", { n: stuck }));
  const tone = offline || stuck ? "warning" : going ? "info" : "success";
  Object.assign(element("outbox"), { hidden: !pairing, className: `banner ${tone}` });
  setText("outbox", lines.join(" ") || say("allSent"));
}

// Says whose photos wait, but not their codes: the phone's present owner may be of another site.
function drawHeld(slides, unsentOf) {
  const people = new Map(slides.map(({ owner, person }) => [owner, person]));
  const notices = [...people].flatMap(([owner, person]) => {
    const n = unsentOf(slides.filter((slide) => slide.owner === owner));
    const properties = { className: "notice warning", textContent: say("held", { person, n }) };
    return n ? [Object.assign(document.createElement("p"), properties)] : [];
  });
  fill("held", notices);
}

function question(slide) {
  const confirmation = CONFIRMATIONS[slide.state];
  return stamp("question", { slide: slide.id }, {
    text: say(slide.state, slide),
    codes: say("codes", slide),
    confirm: confirmation ? say(confirmation) : { hidden: true },
  });
}

function earlierSlide(slide, n) {
  const parts = { codes: say("codes", slide), unsent: n ? say("unsent", { n }) : "" };
  return stamp("earlier-slide", { slide: slide.id }, parts);
}

function clearSlide() {
  for (const id of ["patient-code", "slide-code", "about", "photos"]) element(id).replaceChildren();
}

// The models' own doubts are for the reviewer: another photo would not settle them.
const FOR_THE_REVIEWER = ["low_confidence", "models_disagree"];
const faultsOf = (field) => field.warnings.filter(({ code }) => !FOR_THE_REVIEWER.includes(code));

function drawSlide(slide, photos, target, sender) {
  setText("patient-code", slide.patient);
  setText("slide-code", slide.slide);
  setText("about", slide.state === "unchecked" ? say("unchecked") : slide.about);

  const kept = (slide.fields ?? []).filter((field) => !field.rejection);
  const cellsIn = (fields) => fields.reduce((sum, field) => sum + (field.red_cells ?? 0), 0);
  const flagged = cellsIn(kept.filter((field) => faultsOf(field).length));
  const n = cellsIn(kept) - flagged;
  setText("total", say("total", { n, target }));
  Object.assign(element("progress"), { max: target, value: n });
  const leftOut = flagged ? say("flagged", { n: flagged }) : "";
  setText("progress-note", n >= target ? say("reached") : leftOut);

  const rows = photos.map((photo) => {
    const { state, tone = "", cells, note = "" } = standing(photo, slide, photos, sender);
    return stamp("photo", { slide: slide.id, photo: photo.id, state }, {
      name: say("photo", { n: photo.number }),
      cells: cells === undefined ? "" : say("cells", { n: cells }),
      state: { textContent: say(state), className: `badge ${tone}` },
      note,
      choices: { hidden: !isStuck(photo, slide) },
    });
  });
  fill("photos", rows.reverse());
}

function standing(photo, slide, photos, sender) {
  if (isUnsent(photo)) {
    if (photo.refusal) return { state: "refused", tone: "danger", note: photo.refusal };
    return sender.sending === photo.id ? { state: "sending", tone: "info" } : { state: "kept" };
  }
  if (photos.find(({ fieldId }) => fieldId === photo.fieldId) !== photo) {
    return { state: "repeat", note: say("countedOnce") };
  }
  const field = slide.fields?.find(({ id }) => id === photo.fieldId);
  if (!field) {
    const gone = slide.askedAbout?.includes(photo.id);
    return gone ? { state: "repeat", note: say("elsewhere") } : { state: "queued", tone: "info" };
  }
  if (field.rejection) return { state: "rejected", tone: "warning" };
  if (field.status === "failed") return { state: "failed", tone: "danger", note: field.error };
  if (field.status !== "done") return { state: field.status, tone: "info" };
  const note = faultsOf(field).map(({ name, advice }) => `${name}. ${advice}`).join(" ");
  const [state, tone] = note ? ["retake", "warning"] : ["done", "success"];
  return { state, tone, cells: field.red_cells, note };
}
