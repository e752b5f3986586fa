// The scan's part of the page: when a scan starts and ends, and what the reader hears and sees.

import { play } from "../diagnosis/sounds.js";
import * as lastView from "./last-view.js";
import { drawMap } from "./map.js";
import { Picker } from "./picker/picker.js";
import { Scan } from "./scan.js";
import * as sources from "./sources.js";
import * as store from "./store.js";
import { element, say, setText } from "./view.js";

/** @import { Check, Slide, Source } from "./types.js" */

const MAP_EVERY_MS = 250;
const ADVICE_STAYS_MS = 6000;
// After these, the slide on the stage may be another one.
const DOUBTFUL = ["slideLeft", "longPause", "hidden", "unplugged", "scannedBefore", "earlierSlide", "nextSlide"];
const ACTIVE = ["askingCamera", "scanning"];
const HARMLESS = ["stopped", "videoEnded", "signing", "signed", "nextSlide", ...ACTIVE];
/** @type {Record<string, string>} */
const SOUND_OF_A_FLAG = { blurred: "refocus", moved: "slower" };

export class Scanning {
  /** @type {Scan | undefined} */
  #scan;
  /** @type {Slide | undefined} */
  #slide;
  /** @type {WakeLockSentinel | undefined} */
  #wakeLock;
  /** Counts the starts and stops, so that a camera that opens late is closed again. */
  #turn = 0;
  #status = "";
  /** Whether this slide has had a frame, so that more are added only after a question. */
  #hasFrames = false;
  /** Whether a person has said that the slide on the stage is this one. */
  #isConfirmed = false;
  /** Whether the slide took no pictures at the last word from the server. */
  #wasBlocked = false;
  #mappedAt = 0;
  #adviceTimer = 0;
  /** @type {number | undefined} How many of the films have enough cells. */
  #enough;
  #wake;

  /** @param {() => void} wake Called when a frame waits in the queue. */
  constructor(wake) {
    this.#wake = wake;
    document.addEventListener("visibilitychange", () => document.hidden && this.#scan?.end("hidden"));
    // One more frame would change the slide under the signer's hand.
    document.addEventListener("smearlab:signing", () => this.stop("signing", false));
    element("camera").addEventListener("change", ({ target }) => {
      sources.chooseCamera(/** @type {HTMLSelectElement} */ (target).value);
      if (this.#slide && this.isRunning) this.start(this.#slide, sources.camera);
    });
  }

  get isRunning() {
    return Boolean(this.#scan?.isRunning);
  }

  /** Clears what the last slide left on the page. */
  reset() {
    this.stop("stopped");
    this.#scan?.source.close?.();
    this.#scan = this.#slide = this.#enough = undefined;
    this.#hasFrames = this.#isConfirmed = this.#wasBlocked = false;
    element("viewfinder").replaceChildren();
    element("map-box").hidden = true;
    this.#advise("");
    this.show("");
    // Until the server has said whether the slide was scanned before.
    element("start-scan").hidden = true;
  }

  /**
   * @param {Slide} slide
   * @param {() => Promise<Source & {id?: string}>} open
   */
  async start(slide, open) {
    this.stop("stopped");
    const turn = this.#turn;
    this.#slide = slide;
    if (open === sources.camera) this.show("askingCamera");
    try {
      const source = await open();
      if (turn !== this.#turn) return source.stop();
      if (source !== this.#scan?.source) this.#scan?.source.close?.();
      this.#run(slide, source, open === sources.camera);
      element("camera").hidden = true;
      if (open === sources.camera) await listCameras(source.id);
      this.#wakeLock = await navigator.wakeLock?.request().catch(() => undefined);
    } catch (error) {
      if (!(error instanceof sources.NoSource)) throw error;
      if (turn === this.#turn) this.show(error.message);
    }
  }

  /**
   * Starts again, after a person has said that it is still this slide.
   * @param {Slide} slide
   */
  goOn(slide) {
    this.#isConfirmed ||= this.#asks(this.#status);
    const source = this.#scan?.source;
    const resume = DOUBTFUL.includes(this.#status) || this.#status === "stopped" ? source?.resume : undefined;
    return this.start(slide, source && resume ? () => resume().then(() => source) : sources.camera);
  }

  /** @type {(reason: string, keepsLast?: boolean) => void} */
  stop(reason, keepsLast) {
    this.#turn++;
    if (this.#status === "askingCamera") this.show(reason);
    this.#scan?.end(reason, keepsLast);
  }

  /**
   * Acts on the server's word about the slide on screen.
   * @type {(slide: Slide, check: Check | undefined) => void}
   */
  follow(slide, check) {
    const isBlocked = !["ready", "unchecked"].includes(slide.state);
    element("start-scan").toggleAttribute("disabled", isBlocked);
    if (isBlocked) this.stop(slide.state === "closedSlide" ? "signed" : "stopped", false);
    // By the time a signed slide is reopened, another is most likely on the stage.
    else if (this.#wasBlocked) this.askIfScanned(slide, check);
    this.#wasBlocked = isBlocked;
    if (!check?.totals) return;
    const enough = check.totals.filter(({ note }) => note).length;
    if (this.isRunning && enough > (this.#enough ?? enough)) play("enough");
    this.#enough = Math.max(enough, this.#enough ?? 0);
  }

  /** @type {(photoId: string, flags: string[], advice: string) => void} */
  frameDropped(photoId, flags, advice) {
    if (!flags.length) return; // A sharper frame replaced it.
    this.#scan?.drop(photoId);
    this.#drawMap();
    this.#advise(say("dropped", { advice }), Infinity);
    if (this.isRunning) play(flags.map((flag) => SOUND_OF_A_FLAG[flag]).find(Boolean) ?? "trouble");
  }

  /**
   * @param {string} status The name of its words.
   * @param {Slide} [slide]
   */
  show(status, slide = this.#slide) {
    [this.#status, this.#slide] = [status, slide];
    const isActive = ACTIVE.includes(status);
    const asks = this.#asks(status);
    const tone = status === "scanning" ? "success" : HARMLESS.includes(status) ? "info" : "warning";
    const words = status ? [say(status), ...(asks ? [say("sameSlide", { ...this.#slide })] : [])] : [];
    setText("scan-status", words.join(" "));
    element("scan-status").className = `notice ${tone}`;
    element("scan").dataset.status = status;
    element("stop-scan").hidden = !isActive;
    element("start-scan").hidden = isActive || status === "needsHttps";
    setText("start-scan", say(!asks ? "startScan" : this.#hasFrames ? "addToScan" : "confirmSlide"));
  }

  /** @param {string} status */
  #asks(status) {
    const canGoOn = ![...ACTIVE, "", "signed", "needsHttps"].includes(status);
    return DOUBTFUL.includes(status) || (this.#hasFrames && canGoOn);
  }

  /**
   * Asks before adding to a slide that has been scanned, and tells whether it did.
   * @type {(slide: Slide, check: Check | undefined) => boolean}
   */
  askIfScanned(slide, check) {
    if (!(slide.isScanned || check?.frames?.kept || check?.frames?.lost)) return false;
    this.#hasFrames = true;
    this.show("scannedBefore", slide);
    return true;
  }

  /** @type {(slide: Slide, source: Source, isLive: boolean) => void} */
  #run(slide, source, isLive) {
    element("viewfinder").replaceChildren(source.picture);
    element("map-box").hidden = false;
    let isScanned = slide.isScanned;
    // A page starts its scan by itself, maybe before the last patient's slide has left the stage.
    const picker = new Picker(isLive && !this.#isConfirmed && !this.#hasFrames ? lastView.recall() : undefined);
    this.#scan = new Scan(source, picker, {
      keep: async (frame, jpeg) => {
        this.#hasFrames = true;
        await store.addFrame(slide, frame, jpeg);
        if (!isScanned) await store.updateSlide(slide.id, { isScanned: (isScanned = true) }).catch(() => {});
        this.#wake();
      },
      judged: (cue) => {
        if (cue) play(cue);
        if (cue && cue !== "kept") this.#advise(say(cue));
        if (performance.now() - this.#mappedAt > MAP_EVERY_MS) this.#drawMap();
      },
      ended: (reason) => {
        this.#wakeLock?.release();
        // Also when the slide seems to have left, since the lamp may only have been turned off.
        if (isLive && picker.places.length && picker.lastSeen) lastView.remember(picker.lastSeen);
        if (reason !== "stopped") play("ended");
        this.#drawMap();
        this.show(reason);
      },
    });
    this.#advise("");
    this.show("scanning");
    if (document.hidden) this.#scan.end("hidden");
    this.#wake();
  }

  #drawMap() {
    this.#mappedAt = performance.now();
    if (this.#scan) drawMap(/** @type {HTMLCanvasElement} */ (element("map")), this.#scan.picker);
  }

  /** @type {(text: string, stays?: number) => void} */
  #advise(text, stays = ADVICE_STAYS_MS) {
    setText("advice", text);
    clearTimeout(this.#adviceTimer);
    if (text && stays < Infinity) this.#adviceTimer = setTimeout(() => setText("advice", ""), stays);
  }
}

/** @param {string | undefined} chosen */
async function listCameras(chosen) {
  const all = await sources.cameras();
  element("camera").replaceChildren(
    ...all.map(({ label, deviceId }) => new Option(label, deviceId, false, deviceId === chosen)),
  );
  element("camera").hidden = all.length < 2;
}
