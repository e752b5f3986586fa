// The boxes over the field. Line and sign tell the labels apart without their colour.

/** @import { Box, Cell, Field } from "../client/types" */
/** @typedef {[number, number, number, number]} Rect */

import { chosenCell } from "./cursor.js";
import { SIGNS, lookOf } from "./looks.js";
import { cellsOf } from "../client/store.js";

export const HANDLE = 12;
/** @type {Record<string, string>} */
const COLOURS = {
  suspect: "#ffb020",
  infected: "#ff4d6d",
  unsure: "#ffe14d",
  white_cell: "#7cc4ff",
  artefact: "#7cc4ff",
  uninfected: "#6fe3a5",
};
const INK = "#17121f";

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Field} field
 * @param {import("./viewer.js").ToScreen} toScreen
 * @param {Box | null} draft The chosen cell's box while it is being dragged.
 */
export function drawBoxes(context, field, toScreen, draft) {
  const chosen = chosenCell();
  /** @type {(box: Box) => Rect} */
  const rectOf = (box) => {
    const [[left, top], [right, bottom]] = [toScreen(box[0], box[1]), toScreen(box[2], box[3])];
    return [left, top, right - left, bottom - top];
  };
  const marked = [];
  context.beginPath();
  for (const cell of cellsOf(field)) {
    if (cell.name === "removed" || cell === chosen) continue;
    if (cell.shared || (cell.name === "uninfected" && cell.source === "model")) context.rect(...rectOf(cell.box));
    else marked.push(cell);
  }
  stroke(context, "rgb(255 255 255 / 70%)", 1, "rgb(23 18 31 / 30%)");

  for (const cell of marked) drawMarked(context, cell, rectOf(cell.box));
  if (chosen?.field.id === field.id && chosen.name !== "removed") {
    const [left, top, width, height] = rectOf(draft ?? chosen.box);
    drawMarked(context, chosen, [left, top, width, height]);
    context.beginPath();
    context.rect(left - 4, top - 4, width + 8, height + 8);
    stroke(context, "#fff", 2);
    context.beginPath();
    context.rect(left + width - 2, top + height - 2, HANDLE, HANDLE);
    stroke(context, "#fff", 1);
    context.fillStyle = "#fff";
    context.fill();
  }
}

/** @type {(context: CanvasRenderingContext2D, x: number, y: number) => void} */
export function drawCross(context, x, y) {
  context.beginPath();
  for (const [dx, dy] of [[1, 0], [-1, 0], [0, 1], [0, -1]]) {
    context.moveTo(x + 6 * dx, y + 6 * dy);
    context.lineTo(x + 16 * dx, y + 16 * dy);
  }
  stroke(context, "#fff", 2);
}

/** @type {(context: CanvasRenderingContext2D, cell: Cell, rect: Rect) => void} */
function drawMarked(context, cell, [left, top, width, height]) {
  // The models' own "white cell" or "artefact" shows under that name.
  const named = cell.source === "model" && !cell.suspect && cell.name !== "uninfected";
  const { kind, sign } = named ? { kind: cell.name, sign: SIGNS[cell.name] } : lookOf(cell);
  const colour = COLOURS[kind] ?? "#fff";
  context.beginPath();
  context.rect(left, top, width, height);
  context.setLineDash(cell.undecided ? [6, 4] : []);
  stroke(context, colour, cell.parasite ? 3.5 : 2);
  context.setLineDash([]);
  if (!sign || (width < 28 && !cell.undecided && !cell.parasite)) return;
  context.font = "bold 13px system-ui, sans-serif";
  const room = context.measureText(sign).width + 8;
  context.fillStyle = colour;
  context.fillRect(left, top - 22, room, 16);
  context.fillStyle = INK;
  context.fillText(sign, left + 4, top - 9);
}

/**
 * Stroke the path over a dark line, so that it shows on any stain.
 * @param {CanvasRenderingContext2D} context
 * @param {string} colour
 * @param {number} width
 */
function stroke(context, colour, width, under = "rgb(23 18 31 / 55%)") {
  Object.assign(context, { strokeStyle: under, lineWidth: width + 1.5 });
  context.stroke();
  Object.assign(context, { strokeStyle: colour, lineWidth: width });
  context.stroke();
}
