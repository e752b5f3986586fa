// The field with its boxes, with pan and zoom. Positions are in the photo's own pixels.

/** @import { Box, Cell, Field } from "../client/types" */
/** @typedef {(x: number, y: number) => [number, number]} ToScreen */

import { byId, contextOf, element } from "../../diagnosis/dom.js";
import { loadField } from "../client/api.js";
import { chosenCell, cursor, shownField } from "./cursor.js";
import { drawBoxes, drawCross } from "./overlay.js";
import { cropOf, loadPhoto, loadPreview, smallPicturesSettled, squareAround } from "../client/pictures.js";
import { text } from "../client/setup.js";
import { onChange } from "../client/store.js";
import { toast } from "../client/toast.js";

// The chosen cell is shown with this many cell widths across the shorter side.
const CELLS_ACROSS = 4.5;
// In a thick film it is this many white cells, of which about 20 span a photo.
const WHITE_CELLS_ACROSS = 6;
const WHITE_CELLS_IN_PHOTO = 20;
const MAX_SCALE = 12;
// Passing through a field on the way to another does not fetch its full photo.
const LINGER_MS = 250;
// Darker than this (of 255) is the black surround of an eyepiece photo. Nuclei are far lighter.
const DARKEST_LIT = 40;

export const canvas = byId("viewer", HTMLCanvasElement);
/** @type {{x: number, y: number, scale: number, boxes: boolean, draft: Box | null}} */
export const view = { x: 0, y: 0, scale: 1, boxes: true, draft: null };

/** @type {((context: CanvasRenderingContext2D, toScreen: ToScreen) => void)[]} */
const layers = [];
/**
 * The pictures of the field on show, as they arrive.
 * @type {{id: number | null, status?: string, preview?: ImageBitmap, photo?: ImageBitmap,
 *   inset?: {crop: import("../client/pictures.js").Crop, square: number[]}}}
 */
let shown = { id: null };
let visits = -1;
let drawing = false;
let fitted = true;

export function startViewer() {
  new ResizeObserver(resize).observe(canvas);
  canvas.addEventListener("focus", redraw);
  canvas.addEventListener("blur", redraw);
  addEventListener("online", () => shown.photo || (shown = { id: null }));
  onChange(follow);
}

/** @param {(typeof layers)[number]} draw Paints over the photo and under the boxes. */
export function addLayer(draw) {
  layers.push(draw);
}

/**
 * Whether the photo shows something at this point. Until it has loaded, it does not.
 * @param {number} x
 * @param {number} y
 */
export function isLit(x, y) {
  const [picture, field] = [shown.preview ?? shown.photo, shownField()];
  if (!picture || !field) return false;
  const [scale, side] = [picture.width / field.width, 8];
  const patch = contextOf(element("canvas", { width: side, height: side }));
  patch.drawImage(picture, side / 2 - x * scale, side / 2 - y * scale);
  const channels = patch.getImageData(0, 0, side, side).data.filter((_, index) => index % 4 < 3);
  return channels.reduce((sum, value) => sum + value, 0) / channels.length > DARKEST_LIT;
}

/** @type {(clientX: number, clientY: number) => [number, number]} */
export function toPhoto(clientX, clientY) {
  const { left, top, width, height } = canvas.getBoundingClientRect();
  return [
    view.x + (clientX - left - width / 2) / view.scale,
    view.y + (clientY - top - height / 2) / view.scale,
  ];
}

/** @type {(dx: number, dy: number) => void} */
export function pan(dx, dy) {
  const field = shownField();
  if (!field) return;
  view.x = Math.min(field.width, Math.max(0, view.x + dx / view.scale));
  view.y = Math.min(field.height, Math.max(0, view.y + dy / view.scale));
  fitted = false;
  redraw();
}

/** @param {number} factor The point `[x, y]` stays where it is on screen. */
export function zoom(factor, [x, y] = [view.x, view.y]) {
  const field = shownField();
  if (!field) return;
  const scale = Math.min(MAX_SCALE, Math.max(wholeScale(field), view.scale * factor));
  view.x = x + ((view.x - x) * view.scale) / scale;
  view.y = y + ((view.y - y) * view.scale) / scale;
  view.scale = scale;
  pan(0, 0);
}

export function fit() {
  const field = shownField();
  if (!field) return;
  Object.assign(view, { x: field.width / 2, y: field.height / 2, scale: wholeScale(field) });
  fitted = true;
  redraw();
}

export function redraw() {
  if (drawing) return;
  drawing = true;
  requestAnimationFrame(() => {
    drawing = false;
    draw();
  });
}

/** @param {Field} field */
function wholeScale({ width, height }) {
  return Math.min(canvas.clientWidth / width, canvas.clientHeight / height);
}

function resize() {
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  follow();
  if (fitted) fit();
  draw();
}

function follow() {
  const field = shownField();
  // On a phone the pane is hidden until asked for, and no photo is fetched for it.
  if (!field || !canvas.clientWidth) return redraw();
  const other = field.id !== shown.id;
  if (other || field.status !== shown.status) load(field);
  if (shown.preview || shown.photo) loadField(field);
  if (other || visits !== cursor.visits) visit(chosenCell());
  visits = cursor.visits;
  redraw();
}

/** @param {Field} field */
function load(field) {
  shown = { id: field.id, status: field.status };
  const loading = shown;
  /** @type {(part: "preview" | "photo") => (picture: ImageBitmap) => void} */
  const into = (part) => (picture) => {
    loading[part] = picture;
    if (shown === loading) loadField(field);
    redraw();
  };
  if (field.status === "done") loadPreview(field).then(into("preview"), () => {});
  setTimeout(async () => {
    await smallPicturesSettled(); // Decoding a whole photo would hold up the gallery.
    if (shown !== loading) return;
    loadPhoto(field).then(into("photo"), () => toast(text.photoFailed, "warning"));
  }, LINGER_MS);
}

/** @param {Cell | null} cell */
function visit(cell) {
  if (!cell) return fit();
  const [x0, y0, x1, y1] = cell.box;
  const room = Math.min(canvas.clientWidth, canvas.clientHeight);
  const { film, white_cell_width, width, height } = cell.field;
  const whiteCell = white_cell_width || Math.min(width, height) / WHITE_CELLS_IN_PHOTO;
  const across = film === "thick" ? WHITE_CELLS_ACROSS * whiteCell : CELLS_ACROSS * Math.max(x1 - x0, y1 - y0);
  const scale = Math.min(MAX_SCALE, room / across);
  Object.assign(view, { x: (x0 + x1) / 2, y: (y0 + y1) / 2, scale: Math.max(scale, wholeScale(cell.field)) });
  fitted = false;
  // Until the photo is there, the cell's own tile keeps the middle sharp.
  const into = shown;
  if (!into.photo && cell.tile !== null) {
    const square = squareAround(cell);
    cropOf(cell).then((crop) => (into.inset = { crop, square })).then(redraw, () => {});
  }
}

function draw() {
  const context = contextOf(canvas);
  const field = shownField();
  context.resetTransform();
  context.clearRect(0, 0, canvas.width, canvas.height);
  if (!field || field.id !== shown.id || !canvas.clientWidth) return;
  context.scale(devicePixelRatio, devicePixelRatio);
  const [middleX, middleY] = [canvas.clientWidth / 2, canvas.clientHeight / 2];
  /** @type {ToScreen} */
  const toScreen = (x, y) => [middleX + (x - view.x) * view.scale, middleY + (y - view.y) * view.scale];

  const previewSuffices = (shown.preview?.width ?? 0) >= field.width * view.scale * devicePixelRatio;
  const picture = previewSuffices ? shown.preview : (shown.photo ?? shown.preview);
  if (picture) {
    context.drawImage(picture, ...toScreen(0, 0), field.width * view.scale, field.height * view.scale);
  }
  if (!shown.photo && shown.inset) {
    const [x, y, side] = shown.inset.square;
    context.drawImage(...shown.inset.crop, ...toScreen(x, y), side * view.scale, side * view.scale);
  }
  for (const layer of layers) layer(context, toScreen);
  if (view.boxes) drawBoxes(context, field, toScreen, view.draft);
  if (canvas.matches(":focus-visible")) drawCross(context, middleX, middleY);
}
