// One method's maps on the gallery's tiles and in the field. Cells are judged there, so only outlines.

/** @import { Cell } from "../review/client/types" */

import { chosenCell, cursor } from "../review/bench/cursor.js";
import { tilesOnScreen } from "../review/bench/gallery.js";
import { limits } from "../review/client/setup.js";
import { cellAt, cellsAt } from "../review/client/store.js";
import { byId, element } from "../diagnosis/dom.js";
import { explanationOf } from "./asking.js";
import { layOver } from "./painting.js";
import { method, text } from "./setup.js";
import { show, verdictOn, wasSeenByModels } from "./verdicts.js";

export const overlays = { on: false };
const toggles = document.querySelectorAll("[data-command=maps]");
const covers = new WeakMap();

export function cellsToCover() {
  const refs = [chosenCell() && cursor.ref, ...tilesOnScreen().map((tile) => tile.ref)];
  return cellsAt(new Set(refs)).filter(wasSeenByModels);
}

export function renderOverlays() {
  byId("maps-bar").hidden = !overlays.on;
  byId("gallery").classList.toggle("with-maps", overlays.on);
  for (const toggle of toggles) toggle.setAttribute("aria-pressed", String(overlays.on));
  if (!overlays.on) return;

  const cell = chosenCell();
  const explanation = cell ? explanationOf(cell.ref, method) : undefined;
  if (cell && wasSeenByModels(cell)) show(byId("maps-verdict"), verdictOn(explanation));
  else show(byId("maps-verdict"), { words: cell ? text.added : text.chooseCell });
  byId("maps-retry").hidden = !explanation?.error;
  for (const { ref, node } of tilesOnScreen()) cover(node, cellAt(ref));
}

/** @type {(context: CanvasRenderingContext2D, toScreen: import("../review/bench/viewer.js").ToScreen) => void} */
export function drawInField(context, toScreen) {
  const cell = overlays.on && chosenCell();
  const map = cell && explanationOf(cell.ref, method)?.map;
  if (!map) return;
  const [x0, y0, x1, y1] = map.square;
  const [[left, top], [right, bottom]] = [toScreen(x0, y0), toScreen(x1, y1)];
  context.save();
  context.drawImage(map.outline, left, top, right - left, bottom - top);
  if (!map.reliable) {
    Object.assign(context, { font: "bold 13px system-ui", textAlign: "center" });
    const [middle, width] = [(left + right) / 2, context.measureText(text.unreliable).width + 12];
    context.fillStyle = "#fff3d9";
    context.fillRect(middle - width / 2, bottom, width, 19);
    context.fillStyle = "#7d4a00";
    context.fillText(text.unreliable, middle, bottom + 14);
  }
  context.restore();
}

/** @type {(node: HTMLElement, cell: Cell | null) => void} */
function cover(node, cell) {
  if (!cell || !wasSeenByModels(cell)) return;
  if (!covers.has(node)) {
    const side = limits.tileSide;
    const canvas = element("canvas", { className: "heat", width: side, height: side });
    const mark = element("span");
    node.firstChild?.after(canvas, mark);
    covers.set(node, { canvas, mark });
  }
  const made = covers.get(node);
  const explanation = explanationOf(cell.ref, method);
  const signature = [explanation?.status, explanation?.error, cell.box].join();
  if (signature === made.signature) return;
  made.signature = signature;
  layOver(made.canvas, cell, explanation?.map?.outline, explanation?.map?.square);
  const { badge = "…", tone = "" } = verdictOn(explanation);
  made.mark.className = `heat-mark badge ${tone}`;
  made.mark.textContent = badge;
  made.mark.hidden = Boolean(explanation?.map?.reliable);
}
