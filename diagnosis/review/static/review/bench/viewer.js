// The field with its boxes, with pan and zoom. Positions are in the photo's own pixels.

import { byId } from "../../diagnosis/dom.js";
import { chosenCell, cursor, shownField } from "./cursor.js";
import { drawBoxes, drawCross } from "./overlay.js";
import { cropOf, isTiled, loadPhoto, loadSmall, squareAround } from "./pictures.js";
import { text } from "./setup.js";
import { onChange } from "./store.js";
import { toast } from "./toast.js";

// The chosen cell is shown with this many cell widths across the shorter side.
const CELLS_ACROSS = 4.5;
const MAX_SCALE = 12;
// Passing through a field on the way to another does not fetch its full photo.
const LINGER_MS = 250;

export const canvas = byId("viewer");
export const view = { x: 0, y: 0, scale: 1, boxes: true, draft: null };

const layers = [];
let shown = { id: null };
let visits = -1;
let drawing = false;
let fitted = true;

export function startViewer() {
  new ResizeObserver(resize).observe(canvas);
  canvas.addEventListener("focus", redraw);
  canvas.addEventListener("blur", redraw);
  addEventListener("online", () => (shown = { id: null }));
  onChange(follow);
}

// `draw(context, toScreen)` paints over the photo and under the boxes.
export function addLayer(draw) {
  layers.push(draw);
}

export function toPhoto(clientX, clientY) {
  const { left, top, width, height } = canvas.getBoundingClientRect();
  return [
    view.x + (clientX - left - width / 2) / view.scale,
    view.y + (clientY - top - height / 2) / view.scale,
  ];
}

export function pan(dx, dy) {
  const field = shownField();
  if (!field) return;
  view.x = Math.min(field.width, Math.max(0, view.x + dx / view.scale));
  view.y = Math.min(field.height, Math.max(0, view.y + dy / view.scale));
  fitted = false;
  redraw();
}

// The point `[x, y]` stays where it is on screen.
export function zoom(factor, [x, y] = [view.x, view.y]) {
  if (!shownField()) return;
  const scale = Math.min(MAX_SCALE, Math.max(wholeScale(), view.scale * factor));
  view.x = x + ((view.x - x) * view.scale) / scale;
  view.y = y + ((view.y - y) * view.scale) / scale;
  view.scale = scale;
  pan(0, 0);
}

export function fit() {
  const field = shownField();
  if (!field) return;
  Object.assign(view, { x: field.width / 2, y: field.height / 2, scale: wholeScale() });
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

function wholeScale() {
  const { width, height } = shownField();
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
  if (other || field.preview !== shown.previewUrl) load(field);
  if (other || visits !== cursor.visits) visit(chosenCell());
  visits = cursor.visits;
  redraw();
}

function load(field) {
  const loading = (shown = { id: field.id, previewUrl: field.preview });
  const into = (part) => (picture) => {
    loading[part] = picture;
    redraw();
  };
  if (field.preview) loadSmall(field.preview).then(into("preview"), () => {});
  setTimeout(() => {
    if (shown !== loading) return;
    loadPhoto(field).then(into("photo"), () => toast(text.photoFailed, "warning"));
  }, LINGER_MS);
}

function visit(cell) {
  if (!cell) return fit();
  const [x0, y0, x1, y1] = cell.box;
  const room = Math.min(canvas.clientWidth, canvas.clientHeight);
  const scale = Math.min(MAX_SCALE, room / (CELLS_ACROSS * Math.max(x1 - x0, y1 - y0)));
  Object.assign(view, { x: (x0 + x1) / 2, y: (y0 + y1) / 2, scale: Math.max(scale, wholeScale()) });
  fitted = false;
  // Until the photo is there, the cell's own tile keeps the middle sharp.
  const into = shown;
  if (!into.photo && isTiled(cell)) {
    const keep = (crop) => (into.inset = { crop, square: squareAround(cell.box) });
    cropOf(cell).then(keep).then(redraw, () => {});
  }
}

function draw() {
  const context = canvas.getContext("2d");
  const field = shownField();
  context.resetTransform();
  context.clearRect(0, 0, canvas.width, canvas.height);
  if (!field || field.id !== shown.id || !canvas.clientWidth) return;
  context.scale(devicePixelRatio, devicePixelRatio);
  const [middleX, middleY] = [canvas.clientWidth / 2, canvas.clientHeight / 2];
  const toScreen = (x, y) => [middleX + (x - view.x) * view.scale, middleY + (y - view.y) * view.scale];

  const previewSuffices = shown.preview?.width >= field.width * view.scale * devicePixelRatio;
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
