// One gallery of the slide's cells across all its fields.

import { byId, element, fill, setText } from "../../diagnosis/dom.js";
import { choose, chosenCell, cursor, extendTo, toggle } from "./cursor.js";
import { lookOf } from "./looks.js";
import { cropOf, loadSmall } from "./pictures.js";
import { limits, text } from "./setup.js";
import { announce, cellAt, groups, onChange, store } from "./store.js";

// A cell joins the page once its picture has been on screen this long, so that a double
// key press cannot dismiss cells which nobody saw.
const GLANCE_MS = 200;
const RETRY_MS = 3000;

const gallery = byId("gallery");
const tiles = new Map();
const percent = new Intl.NumberFormat(document.documentElement.lang, { style: "percent" });
const nearby = new IntersectionObserver(onNearby, { root: gallery, rootMargin: "600px" });
const onScreen = new IntersectionObserver(onScreenChange, { root: gallery, threshold: [0, 0.7] });
let visits = 0;
let announcing = false;

export function startGallery() {
  gallery.addEventListener("click", onClick);
  onChange(render);
}

// Fetch every field's tiles now, so that the gallery still works if the connection drops.
export async function preloadTiles() {
  for (const field of [...store.fields.values()].slice(0, 60)) {
    if (field.tiles) await loadSmall(field.tiles).catch(() => {});
  }
}

// The undecided cells that the reviewer has seen, down to the last row now on screen.
export function page() {
  const { all } = groups();
  const last = all.findLastIndex((cell) => tiles.get(cell.ref)?.visible);
  return all.slice(0, last + 1).filter((cell) => cell.open && tiles.get(cell.ref).seen);
}

// Each with its `ref` and `node`, wholly or partly in view.
export function tilesOnScreen() {
  return groups().all.map((cell) => tiles.get(cell.ref)).filter((tile) => tile?.peeping);
}

export function step(dx, dy, extend) {
  const { all } = groups();
  const place = all.indexOf(chosenCell());
  const target = place < 0 ? all[0] : dx ? all[place + dx] : vertically(all, place, dy);
  if (target && extend) extendTo(target);
  else if (target) choose(target, { keepSelection: true });
}

export function scrollChosenToTop() {
  const tile = tiles.get(cursor.ref);
  if (tile && !tile.visible) tile.node.scrollIntoView({ block: "start" });
}

function vertically(all, place, direction) {
  const rectOf = (index) => tiles.get(all[index].ref).node.getBoundingClientRect();
  const from = rectOf(place);
  let best = null;
  for (let index = place + direction; all[index]; index += direction) {
    const { top, left } = rectOf(index);
    if (top === from.top) continue;
    if (best && top !== best.top) break;
    const distance = Math.abs(left - from.left);
    if (!best || distance < best.distance) best = { top, distance, cell: all[index] };
  }
  return best?.cell;
}

function onClick(event) {
  const ref = event.target.closest(".tile")?.dataset.ref;
  if (!ref) return;
  if (event.shiftKey) return extendTo(cellAt(ref));
  const adding = event.ctrlKey || event.metaKey;
  if (adding && !cursor.selection.size && ref !== cursor.ref && chosenCell()) {
    cursor.selection.add(cursor.ref);
  }
  if (adding || cursor.selecting) toggle(cellAt(ref));
  else choose(cellAt(ref));
}

function render() {
  const { all, ...named } = groups();
  for (const [id, cells] of Object.entries(named)) {
    const list = byId(id).querySelector(".tiles");
    const nodes = cells.map(update);
    if (nodes.length !== list.children.length || nodes.some((n, i) => n !== list.children[i])) {
      list.replaceChildren(...nodes);
    }
    byId(id).hidden = !cells.length;
  }
  gallery.hidden = !all.length;
  byId("no-cells").hidden = all.length > 0;

  const current = tiles.get(chosenCell()?.ref)?.node;
  if (current?.isConnected) gallery.setAttribute("aria-activedescendant", current.id);
  else gallery.removeAttribute("aria-activedescendant");
  if (visits !== cursor.visits) current?.scrollIntoView({ block: "nearest" });
  visits = cursor.visits;
}

function update(cell) {
  const tile = tiles.get(cell.ref) ?? create(cell);
  const current = cell.ref === cursor.ref;
  const selected = cursor.selection.has(cell.ref);
  const { kind, proposed, sign, word, suggestion } = lookOf(cell);
  const targeted = selected || (current && !cursor.selection.size);
  const signature = [word, kind, current, selected, targeted].join();
  if (signature !== tile.signature) {
    tile.signature = signature;
    const states = Object.entries({ proposed, current, selected }).filter(([, on]) => on);
    tile.node.className = ["tile", kind, ...states.map(([name]) => name)].join(" ");
    tile.node.setAttribute("aria-selected", targeted);
    const label = [word, suggestion].filter(Boolean).join(", ");
    tile.node.title = fill(text.cell, { label, number: cell.field.number });
    tile.node.setAttribute("aria-label", tile.node.title);
    setText(tile.word, `${sign} ${word}`);
    setText(tile.hint, suggestion);
    setText(tile.score, cell.source === "model" ? percent.format(cell.p) : "");
  }
  if (tile.painted && tile.painted !== cell.box.join()) paint(tile);
  return tile.node;
}

function create(cell) {
  // Sized when first painted, since a heavy infection has thousands.
  const canvas = element("canvas", { width: 1, height: 1 });
  const [word, score] = [element("span"), element("span")];
  const caption = element("div", { className: "caption" }, word, score);
  const hint = element("span", { className: "suggestion" });
  const node = element("div", { id: `cell-${cell.ref}` }, canvas, hint, caption);
  node.setAttribute("role", "option");
  node.dataset.ref = cell.ref;
  const tile = { ref: cell.ref, node, canvas, hint, word, score };
  tiles.set(cell.ref, tile);
  nearby.observe(node);
  onScreen.observe(node);
  return tile;
}

async function paint(tile) {
  const cell = cellAt(tile.ref);
  if (!cell || tile.painted === cell.box.join()) return;
  const painted = (tile.painted = cell.box.join());
  try {
    const crop = await cropOf(cell);
    if (tile.painted !== painted) return;
    tile.canvas.width = tile.canvas.height = limits.tileSide;
    const context = tile.canvas.getContext("2d");
    context.imageSmoothingQuality = "high";
    context.drawImage(...crop, 0, 0, limits.tileSide, limits.tileSide);
    tile.node.dataset.drawn = "";
    glance(tile);
  } catch {
    tile.painted = null;
    setTimeout(() => paint(tile), RETRY_MS);
  }
}

function onNearby(entries) {
  for (const { target, isIntersecting } of entries) {
    if (isIntersecting) paint(tiles.get(target.dataset.ref));
  }
}

function onScreenChange(entries) {
  for (const { target, intersectionRatio } of entries) {
    const tile = tiles.get(target.dataset.ref);
    tile.peeping = intersectionRatio > 0;
    tile.visible = intersectionRatio >= 0.7;
    glance(tile);
  }
  announceSoon();
}

function glance(tile) {
  clearTimeout(tile.timer);
  if (tile.seen || !tile.visible || !("drawn" in tile.node.dataset)) return;
  tile.timer = setTimeout(() => {
    tile.seen = true;
    announceSoon();
  }, GLANCE_MS);
}

function announceSoon() {
  if (announcing) return;
  announcing = true;
  requestAnimationFrame(() => {
    announcing = false;
    announce();
  });
}
