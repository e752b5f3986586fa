// Empties the phone's queue whenever the server answers. Two tabs may do so at once: a photo's id
// is its Idempotency-Key, so sending it twice makes one field.

import * as server from "./server.js";
import * as store from "./store.js";

const POLL_MS = 1500;
const LONGEST_PAUSE_MS = 15_000;
const CLOSED_STATES = ["signed", "second", "third"];

export class Sender {
  // The id of the photo that is on its way.
  sending = null;
  offline = false;
  #failures = 0;
  #timer;
  #running = false;
  #woken = false;

  constructor({ shownSlide, onChange, onRevoked }) {
    Object.assign(this, { shownSlide, onChange, onRevoked });
  }

  async wake() {
    this.#woken = true;
    if (this.#running) return;
    this.#running = true;
    clearTimeout(this.#timer);
    let pause = LONGEST_PAUSE_MS;
    try {
      while (this.#woken) {
        this.#woken = false;
        pause = await this.#round();
      }
    } finally {
      this.#running = false;
      this.#timer = setTimeout(() => this.wake(), pause);
    }
  }

  // Returns how long to wait before the next.
  async #round() {
    const { pairing, slides } = await store.everything();
    if (!pairing) return LONGEST_PAUSE_MS;
    const own = slides.filter((slide) => slide.owner === pairing.owner);
    try {
      for (const slide of own) if (slide.state === "unchecked") await check(pairing, slide);
      await this.onChange();
      await this.#sendPhotos(pairing);
      const busy = await this.#follow(pairing);
      this.offline = false;
      this.#failures = 0;
      return busy ? POLL_MS : LONGEST_PAUSE_MS;
    } catch (error) {
      if (error.status === 401) {
        await store.endPairing(pairing.token);
        this.onRevoked();
      } else if (error instanceof server.Unreachable || error instanceof server.Refusal) {
        this.offline = true;
      } else throw error;
      return Math.min(LONGEST_PAUSE_MS, POLL_MS * 2 ** this.#failures++);
    } finally {
      this.sending = null;
      await this.onChange();
    }
  }

  async #sendPhotos(pairing) {
    const tried = new Set();
    let serverFault;
    for (let next; (next = await nextPhoto(pairing, tried)); ) {
      const { photo, slide } = next;
      tried.add(photo.id);
      const bytes = await store.bytesOf(photo.id);
      if (!bytes) continue; // Another tab has just sent it.
      this.sending = photo.id;
      await this.onChange();
      try {
        await store.acknowledge(photo.id, await server.upload(pairing, slide, photo.id, bytes));
        this.offline = false;
        await this.#follow(pairing);
      } catch (error) {
        if (error.isFinal) await store.setRefusal(photo.id, error.message);
        // A photo that the server trips over must not hold up those behind it.
        else if (error.status >= 500) serverFault = error;
        else throw error;
      }
    }
    if (serverFault) throw serverFault;
  }

  // Fetches the counts of the slide on screen. Returns whether more are to come.
  async #follow(pairing) {
    const slide = this.shownSlide();
    if (slide?.owner !== pairing.owner || slide.state !== "ready") return false;
    const { photos } = await store.everything();
    const sentBefore = photos.filter((each) => each.slideId === slide.id && each.fieldId);
    const fields = await server.list(pairing, "fields", {
      patient: slide.patient,
      slide: slide.slide,
    });
    await store.updateSlide(slide.id, { fields, askedAbout: sentBefore.map(({ id }) => id) });
    return fields.some((field) => ["queued", "running"].includes(field.status));
  }
}

// Read afresh for each photo, since the phone may be unpaired or the codes corrected at any time.
async function nextPhoto({ token }, tried) {
  const { pairing, slides, photos } = await store.everything();
  if (pairing?.token !== token) return null;
  const waiting = photos.filter(store.isUnsent).filter(({ id, refusal }) => !refusal && !tried.has(id));
  for (const slide of slides) {
    // The one place where a photo meets a token: both must have the same owner.
    if (slide.owner !== pairing.owner || slide.state !== "ready") continue;
    const photo = waiting.find((each) => each.slideId === slide.id);
    if (photo) return { photo, slide };
  }
  return null;
}

// No photo leaves the phone until its codes are known to the server, or confirmed by a person.
async function check(pairing, slide) {
  const verdict = await judge(pairing, slide).catch((error) => {
    if (!error.isFinal) throw error;
    return { state: "badCodes" };
  });
  await store.updateSlide(slide.id, verdict);
}

async function judge(pairing, slide) {
  const [patient] = await server.list(pairing, "patients", { code: slide.patient });
  const [known] = await server.list(pairing, "slides", { code: slide.slide });
  let state = "ready";
  if (known && known.patient_id !== patient?.id) state = "otherPatient";
  else if (!patient) state = "newPatient";
  else if (CLOSED_STATES.includes(known?.state)) state = "signedSlide";
  return { state, about: patient?.name ?? "" };
}
