// One cell's picture and caption in the gallery.

import { element, fill, setText } from "../../diagnosis/dom.js";
import { cursor } from "./cursor.js";
import { lookOf, lookOfGuess } from "./looks.js";
import { guessOf, isOnPage } from "./paging.js";
import { drawCell } from "../client/pictures.js";
import { text } from "../client/setup.js";

const RETRY_MS = 3000;

export class Tile {
  // The share of its height that is on screen.
  shown = 0;
  showsCaption = false;
  #signature = "";
  #drawnBox = "";

  /**
   * @param {import("../client/types").Cell} cell
   * @param {() => void} onDrawn
   */
  constructor(cell, onDrawn) {
    this.cell = cell;
    this.ref = cell.ref;
    this.onDrawn = onDrawn;
    this.canvas = element("canvas", { width: 1, height: 1 });
    this.hint = element("span", { className: "suggestion" });
    this.word = element("span", { className: "word" });
    const caption = element("div", { className: "caption" }, this.hint, this.word);
    this.node = element("div", { id: `cell-${cell.ref}` }, this.canvas, caption);
    this.node.setAttribute("role", "option");
    this.node.dataset.ref = cell.ref;
  }

  get isDrawn() {
    return "drawn" in this.node.dataset;
  }

  update() {
    const { cell, node } = this;
    if (this.#drawnBox !== cell.box.join()) this.#draw();
    const current = cell.ref === cursor.ref;
    const selected = cursor.selection.has(cell.ref);
    const targeted = selected || (current && !cursor.selection.size);
    const { kind, proposed, sign, word, suggestion } = cell.open && isOnPage() ? lookOfGuess(cell, guessOf(cell)) : lookOf(cell);
    const signature = [word, kind, current, selected, targeted].join();
    if (signature === this.#signature) return;
    this.#signature = signature;
    const states = Object.entries({ proposed, current, selected }).filter(([, on]) => on);
    node.className = ["tile", kind, ...states.map(([name]) => name)].join(" ");
    node.setAttribute("aria-selected", String(targeted));
    const label = [word, suggestion].filter(Boolean).join(", ");
    node.title = fill(text.cell, { label, number: cell.field.number });
    node.setAttribute("aria-label", node.title);
    setText(this.word, cell.source === "model" || proposed ? word : `${sign} ${word}`);
    setText(this.hint, suggestion);
  }

  async #draw() {
    this.#drawnBox = this.cell.box.join();
    try {
      await drawCell(this.canvas, this.cell);
      this.node.dataset.drawn = "";
      this.onDrawn();
    } catch {
      setTimeout(() => this.node.isConnected && this.#draw(), RETRY_MS);
    }
  }
}
