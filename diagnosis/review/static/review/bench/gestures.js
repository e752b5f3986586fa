// Mouse, touch and arrow keys on the field.

/** @import { Box, Cell } from "../client/types" */

import { loadField } from "../client/api.js";
import { choose, chosenCell, shownField } from "./cursor.js";
import { add, fitBox, setBox } from "./edits.js";
import { HANDLE } from "./overlay.js";
import { holds } from "../client/merge.js";
import { text } from "../client/setup.js";
import { cellsOf, isCounted, store } from "../client/store.js";
import { toast } from "../client/toast.js";
import { canvas, isLit, pan, redraw, toPhoto, view, zoom } from "./viewer.js";

// A finger that moves less than this many pixels is tapping.
const TAP_SLACK = 6;
const KEY_PAN = 24;

/** @type {Map<number, [number, number]>} */
const pointers = new Map();
/** @type {{how: string, x: number, y: number, moved: boolean} | null} */
let drag = null;

export function startGestures() {
  canvas.addEventListener("pointerdown", press);
  canvas.addEventListener("pointermove", move);
  canvas.addEventListener("pointerup", release);
  canvas.addEventListener("pointercancel", release);
  canvas.addEventListener("wheel", wheel, { passive: false });
  // One held arrow key is one change, and one undo.
  canvas.addEventListener("keyup", commitDraft);
  canvas.addEventListener("blur", commitDraft);
}

/**
 * Choose the cell at a point of the photo, or add the one that was missed there.
 * @param {number} x
 * @param {number} y
 */
export async function pick(x, y) {
  const field = shownField();
  if (!field || !isCounted(field) || !view.boxes) return;
  // Without the field's own boxes, a cell that has one would be added a second time.
  const hasBoxes = await loadField(field);
  if (field.id !== shownField()?.id) return;
  /** @param {Cell} cell */
  const distance = ({ box }) => Math.hypot(box[0] + box[2] - 2 * x, box[1] + box[3] - 2 * y);
  const [cell] = cellsOf(field)
    .filter((each) => each.name !== "removed" && holds(each.box, x, y))
    .sort((a, b) => distance(a) - distance(b));
  if (cell) choose(cell, { visit: false });
  else if (!hasBoxes) toast(text.unreachable, "warning");
  else if (!store.locked && holds([0, 0, field.width, field.height], x, y) && isLit(x, y)) add(field, x, y);
}

/** @type {(dx: number, dy: number, event: KeyboardEvent) => void} */
export function arrow(dx, dy, { shiftKey, ctrlKey, altKey }) {
  if (!shiftKey && !ctrlKey && !altKey) return pan(dx * KEY_PAN, dy * KEY_PAN);
  const cell = editableCell();
  if (!cell) return;
  const stride = Math.max(1, Math.round(3 / view.scale));
  reshape(cell, view.draft ?? cell.box, shiftKey ? "move" : "resize", dx * stride, dy * stride);
}

export function commitDraft() {
  const [cell, box] = [editableCell(), view.draft];
  view.draft = null;
  if (cell && box) setBox(cell, box);
  redraw();
}

function editableCell() {
  const cell = chosenCell();
  return view.boxes && !store.locked && cell && cell.name !== "removed" ? cell : null;
}

/** @type {(cell: Cell, box: Box, how: string, dx: number, dy: number) => void} */
function reshape(cell, [x0, y0, x1, y1], how, dx, dy) {
  const corner = how === "move" ? [x0 + dx, y0 + dy] : [x0, y0];
  view.draft = fitBox(cell.field, [...corner, x1 + dx, y1 + dy]);
  redraw();
}

/** @param {PointerEvent} event */
function grip(event) {
  const cell = editableCell();
  if (!cell) return "pan";
  const [x, y] = toPhoto(event.clientX, event.clientY);
  const reach = (event.pointerType === "touch" ? 2 * HANDLE : HANDLE) / view.scale;
  if (Math.hypot(x - cell.box[2], y - cell.box[3]) <= reach) return "resize";
  return holds(cell.box, x, y) ? "move" : "pan";
}

/** @param {PointerEvent} event */
function press(event) {
  if (event.button) return;
  canvas.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, [event.clientX, event.clientY]);
  view.draft = null;
  const pinching = pointers.size > 1;
  drag = { how: pinching ? "pan" : grip(event), x: event.clientX, y: event.clientY, moved: pinching };
}

/** @param {PointerEvent} event */
function move(event) {
  const last = pointers.get(event.pointerId);
  /** @type {[number, number]} */
  const now = [event.clientX, event.clientY];
  if (!last || !drag) {
    canvas.dataset.grip = grip(event);
    return;
  }
  const [dx, dy] = [now[0] - drag.x, now[1] - drag.y];
  drag.moved ||= Math.hypot(dx, dy) > TAP_SLACK;
  if (!drag.moved) return;
  pointers.set(event.pointerId, now);
  const [, other] = [...pointers].find(([id]) => id !== event.pointerId) ?? [];
  const cell = editableCell();
  if (other) {
    /** @param {number[]} point */
    const apart = ([x, y]) => Math.max(1, Math.hypot(x - other[0], y - other[1]));
    zoom(apart(now) / apart(last), toPhoto(...other));
  } else if (drag.how === "pan" || !cell) {
    pan(last[0] - now[0], last[1] - now[1]);
  } else {
    reshape(cell, cell.box, drag.how, dx / view.scale, dy / view.scale);
  }
}

/** @param {PointerEvent} event */
function release(event) {
  if (!pointers.delete(event.pointerId) || !drag) return;
  if (event.type === "pointercancel") view.draft = null;
  else if (!drag.moved && drag.how !== "resize") pick(...toPhoto(event.clientX, event.clientY));
  commitDraft();
}

/** @param {WheelEvent} event */
function wheel(event) {
  event.preventDefault();
  const pixels = event.deltaMode ? 30 * event.deltaY : event.deltaY;
  zoom(Math.exp(-pixels / 400), toPhoto(event.clientX, event.clientY));
}
