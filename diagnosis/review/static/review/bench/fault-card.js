// One photo on the page of photos to keep or reject: its picture, its likeliest cells and its buttons.

/** @import { Field } from "../client/types" */

import { all, byId, element, fill, setText } from "../../diagnosis/dom.js";
import { loadField } from "../client/api.js";
import { asksForFilm, mayChangeFilm } from "./fields.js";
import { drawCell } from "../client/pictures.js";
import { text, urlOf } from "../client/setup.js";
import { cellsOf, statusOf, store } from "../client/store.js";

const CELLS_SHOWN = 4;
const MOSTLY = 0.6;
// The picture must have been on screen this long, so that a double press decides nothing unseen.
const GLANCE_MS = 350;

export class FaultCard {
  isSeen = false;
  #isOnScreen = false;
  #glance = 0;
  #hasCells = false;

  /**
   * @param {Field} field
   * @param {() => void} onSeen
   */
  constructor(field, onSeen) {
    const copy = document.importNode(byId("fault-card", HTMLTemplateElement).content, true);
    this.first = field;
    this.film = field.film;
    this.asksForFilm = asksForFilm(field);
    this.onSeen = onSeen;
    this.node = all("li", HTMLElement, copy)[0];
    this.frame = all(".fault-photo", HTMLButtonElement, copy)[0];
    this.image = all("img", HTMLImageElement, copy)[0];
    this.buttons = all("button[value]", HTMLButtonElement, copy);
    for (const button of this.buttons) button.hidden = !this.offers(button.value);
    this.image.alt = fill(text.field, field);
    this.image.src = urlOf("preview", field.id);
    this.image.addEventListener("load", () => this.#timeGlance());
    this.frame.addEventListener("click", () => this.#toggleSize());
    const watch = (/** @type {IntersectionObserverEntry[]} */ entries) => {
      this.#isOnScreen = entries[entries.length - 1].intersectionRatio >= MOSTLY;
      this.#timeGlance();
    };
    new IntersectionObserver(watch, { threshold: MOSTLY }).observe(this.frame);
  }

  get field() {
    return store.fields.get(this.first.id) ?? this.first;
  }

  get isOpen() {
    return statusOf(this.field) === "flagged";
  }

  /** How many of its cells a person called infected or unsure. */
  get findings() {
    return cellsOf(this.field).filter(({ source, name }) => source !== "model" && ["infected", "unsure"].includes(name)).length;
  }

  /** @param {string} choice To name the film that it was analysed as is to keep it. */
  offers(choice) {
    if (choice === "thin" || choice === "thick") return this.asksForFilm && (mayChangeFilm || choice === this.film);
    return choice === "reject" || (choice === "keep" && !this.asksForFilm);
  }

  focus() {
    this.frame.focus({ preventScroll: true });
    this.node.scrollIntoView({ block: "nearest" });
  }

  update() {
    const { field, findings } = this;
    const status = statusOf(field);
    const chosen = status === "rejected" ? ["reject"] : this.isOpen ? [] : ["keep", this.film];
    this.node.dataset.status = status;
    for (const button of this.buttons) button.setAttribute("aria-pressed", String(chosen.includes(button.value)));
    const notes = [...field.warnings.slice(1).map(({ name }) => name), findings && fill(text.findingsInPhoto, { n: findings })];
    setText(this.node.querySelector("p"), [this.image.alt, ...notes].filter(Boolean).join(" · "));
    // A picture that failed is asked for again, since the connection may be back.
    if (this.image.complete && !this.image.naturalWidth) this.image.src = urlOf("preview", field.id);
  }

  #timeGlance() {
    clearTimeout(this.#glance);
    if (!this.#isOnScreen || !this.image.naturalWidth || this.isSeen) return;
    this.#showCells();
    this.#glance = setTimeout(() => {
      this.isSeen = true;
      this.onSeen();
    }, GLANCE_MS);
  }

  /** Blur shows only from close up. And a rejected photo's suspects leave the gallery. */
  async #showCells() {
    if (this.#hasCells) return;
    this.#hasCells = true;
    await loadField(this.field);
    const tiled = cellsOf(this.field).filter((cell) => cell.tile !== null);
    for (const cell of tiled.sort((a, b) => (b.p ?? 0) - (a.p ?? 0)).slice(0, CELLS_SHOWN)) {
      const canvas = element("canvas", { width: 1, height: 1, className: cell.suspect ? "suspect" : "" });
      this.node.querySelector(".fault-cells")?.append(canvas);
      drawCell(canvas, cell).catch(() => canvas.remove());
    }
  }

  #toggleSize() {
    const isLarge = this.node.classList.toggle("large");
    this.frame.setAttribute("aria-expanded", String(isLarge));
    if (isLarge) this.image.src = urlOf("photo", this.first.id);
    this.focus();
  }
}
