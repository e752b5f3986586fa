// One gallery of the slide's cells across all its fields. Only the rows in or near view have tiles.

/** @import { Cell, Group } from "../client/types" */

import { byId, closestTo } from "../../diagnosis/dom.js";
import { choose, chosenCell, cursor, extendTo, placeInGallery, toggle } from "./cursor.js";
import { announce, cellAt, groups, onChange } from "../client/store.js";
import { flip } from "./edits.js";
import { hasGuesses, hasPages } from "./paging.js";
import { Tile } from "./tile.js";

/**
 * @typedef {object} Grid One group's place in the gallery, in pixels.
 * @property {Cell[]} cells
 * @property {HTMLElement} list
 * @property {number} top
 * @property {number} columns
 * @property {number} height Of a tile.
 * @property {number} pitch From one row to the next.
 */

/** @type {Group[]} */
const GROUPS = ["suspect", "counted", "doubtful", "other", "marked", "reserve"];
const CAPTION_HEIGHT = 20;
const TITLE_ROOM = 40;
const ROWS_AHEAD = 1;
const MOSTLY = 0.7;
// A cell joins the page once its picture has been on screen this long, so that a double key press
// cannot dismiss cells which nobody saw. A doubtful cell's time starts after the last suspect.
const GLANCE_MS = 200;
const DOUBTFUL_GLANCE_MS = 600;

const gallery = byId("gallery");
/** @type {Map<string, Tile>} */
let tiles = new Map();
/** @type {Grid[]} */
let grids = [];
/** @type {object | null} The groups that `grids` was measured for. */
let measured = null;
/** @type {Set<string>} */
const seen = new Set();
/** @type {Map<string, number>} */
const glances = new Map();
let visits = 0;
let announcing = false;

export function startGallery() {
  gallery.addEventListener("click", onClick);
  gallery.addEventListener("scroll", announceSoon, { passive: true });
  new ResizeObserver(() => {
    measured = null;
    announceSoon();
  }).observe(gallery);
  onChange(render);
}

/**
 * The cells that one key decides: those seen so far, down to the last row on screen.
 * They are the undecided suspects or, once there are none, the cells that have no label.
 */
export function page() {
  const { all } = groups();
  const last = [...tiles.values()].findLast((tile) => tile.shown >= MOSTLY);
  const isDue = dueTest();
  return all.slice(0, placeInGallery(last?.cell) + 1).filter((cell) => isDue(cell) && seen.has(cell.ref));
}

/** The tiles that are wholly or partly in view. */
export function tilesOnScreen() {
  return [...tiles.values()].filter((tile) => tile.shown > 0);
}

/**
 * Move the cursor by one column or one row.
 * @param {number} dx
 * @param {number} dy
 * @param {boolean} extend
 */
export function step(dx, dy, extend) {
  const { all } = groups();
  const place = placeInGallery(chosenCell());
  const target = place < 0 ? all[0] : dx ? all[place + dx] : vertically(all[place], dy);
  if (target && extend) extendTo(target);
  else if (target) choose(target, { keepSelection: true });
}

/** Start the next page at the chosen cell. */
export function scrollChosenToTop() {
  const place = placeOf(chosenCell());
  if (place) gallery.scrollTop = place.top - (place.row ? 4 : TITLE_ROOM);
  announce();
}

/** @returns {(cell: Cell) => boolean} */
function dueTest() {
  const hasOpen = groups().all.some((cell) => cell.open);
  return hasOpen ? (cell) => cell.open : (cell) => cell.source === "model" && !cell.suspect;
}

/** @param {Cell | null} cell */
function placeOf(cell) {
  const grid = cell && grids.find(({ cells }) => cells.includes(cell));
  if (!grid) return null;
  const index = grid.cells.indexOf(cell);
  const row = Math.floor(index / grid.columns);
  return { grid, index, row, column: index % grid.columns, top: grid.top + row * grid.pitch };
}

/** @type {(cell: Cell, direction: number) => Cell | undefined} */
function vertically(cell, direction) {
  const place = placeOf(cell);
  if (!place) return undefined;
  const lastRow = (/** @type {Grid} */ { cells, columns }) => Math.floor((cells.length - 1) / columns);
  let [grid, row] = [place.grid, place.row + direction];
  if (row < 0 || row > lastRow(grid)) {
    grid = grids[grids.indexOf(grid) + direction];
    if (!grid) return undefined;
    row = direction > 0 ? 0 : lastRow(grid);
  }
  return grid.cells[row * grid.columns + place.column] ?? grid.cells.at(-1);
}

/** @param {MouseEvent} event */
function onClick(event) {
  const [cell, chosen] = [cellAt(closestTo(event, ".tile")?.dataset.ref ?? null), chosenCell()];
  if (!cell) return;
  if (event.shiftKey) return extendTo(cell);
  const adding = event.ctrlKey || event.metaKey;
  if (adding && !cursor.selection.size && chosen && cell !== chosen) cursor.selection.add(chosen.ref);
  if (adding || cursor.selecting) toggle(cell);
  else if (!flip(cell)) choose(cell);
}

function render() {
  if (measured !== groups()) measure();
  const place = placeOf(chosenCell());
  if (place && visits !== cursor.visits) {
    const lowest = place.top + place.grid.pitch - gallery.clientHeight;
    gallery.scrollTop = Math.min(place.top - (place.row ? 4 : TITLE_ROOM), Math.max(gallery.scrollTop, lowest));
    visits = cursor.visits;
  }
  const [before, top, height] = [tiles, gallery.scrollTop, gallery.clientHeight];
  tiles = new Map();
  for (const grid of grids) mount(grid, before, top, top + height, place?.grid === grid ? place.index : -1);

  if (place) gallery.setAttribute("aria-activedescendant", `cell-${cursor.ref}`);
  else gallery.removeAttribute("aria-activedescendant");
  timeGlances();
}

/** Give each group the height of all its rows. On a phone the gallery may be hidden, and have none. */
function measure() {
  const named = groups();
  measured = named;
  gallery.hidden = !named.all.length;
  gallery.classList.toggle("paged", hasPages());
  byId("no-cells").hidden = named.all.length > 0;
  grids = [];
  for (const name of GROUPS) {
    const [group, cells] = [byId(`${name}-cells`), named[name]];
    const list = /** @type {HTMLElement} */ (group.lastElementChild);
    group.hidden = !cells.length;
    // A tile left in a column that no longer exists would keep that column alive.
    for (const tile of /** @type {HTMLCollectionOf<HTMLElement>} */ (list.children)) tile.style.gridArea = "";
    if (!cells.length) list.replaceChildren();
    if (!cells.length || !gallery.clientWidth) continue;
    const style = getComputedStyle(list);
    const widths = style.gridTemplateColumns.split(" ").map(parseFloat);
    const [columns, height] = [widths.length, widths[0] + CAPTION_HEIGHT];
    list.style.gridTemplateRows = `repeat(${Math.ceil(cells.length / columns)}, ${height}px)`;
    grids.push({ cells, list, columns, height, top: list.offsetTop, pitch: height + parseFloat(style.rowGap) });
  }
}

/**
 * Put tiles in the rows between `top` and `bottom`, and on the chosen cell wherever it is.
 * @param {Grid} grid
 * @param {Map<string, Tile>} before
 * @param {number} top
 * @param {number} bottom
 * @param {number} chosen
 */
function mount(grid, before, top, bottom, chosen) {
  const { cells, list, columns, pitch, height } = grid;
  const from = Math.max(0, (Math.floor((top - grid.top) / pitch) - ROWS_AHEAD) * columns);
  const to = Math.min(cells.length, (Math.ceil((bottom - grid.top) / pitch) + ROWS_AHEAD) * columns);
  const indices = new Set(Array.from({ length: Math.max(0, to - from) }, (_, n) => from + n));
  if (chosen >= 0) indices.add(chosen);
  const nodes = [...indices].sort((a, b) => a - b).map((index) => {
    const cell = cells[index];
    const known = before.get(cell.ref);
    const tile = known?.cell === cell ? known : new Tile(cell, announceSoon);
    const row = Math.floor(index / columns);
    const y = grid.top + row * pitch;
    tile.shown = Math.max(0, Math.min(bottom, y + height) - Math.max(top, y)) / Math.min(height, bottom - top);
    tile.showsCaption = y + height - CAPTION_HEIGHT / 4 <= bottom;
    tile.node.style.gridArea = `${row + 1} / ${(index % columns) + 1}`;
    tile.update();
    tiles.set(cell.ref, tile);
    return tile.node;
  });
  if (nodes.length !== list.children.length || nodes.some((node, i) => node !== list.children[i])) {
    list.replaceChildren(...nodes);
  }
}

function timeGlances() {
  const isDue = dueTest();
  // Confirming a page gives each cell the answer in its caption, so that must be seen too.
  const needsCaption = hasGuesses();
  const inView = (/** @type {Tile | undefined} */ tile) =>
    tile && tile.shown >= MOSTLY && (tile.showsCaption || !needsCaption) && tile.isDrawn && isDue(tile.cell);
  for (const [ref, timer] of glances) {
    if (inView(tiles.get(ref))) continue;
    clearTimeout(timer);
    glances.delete(ref);
  }
  for (const [ref, tile] of tiles) {
    if (seen.has(ref) || glances.has(ref) || !inView(tile)) continue;
    const markSeen = () => {
      seen.add(ref);
      announceSoon();
    };
    glances.set(ref, setTimeout(markSeen, tile.cell.open ? GLANCE_MS : DOUBTFUL_GLANCE_MS));
  }
}

function announceSoon() {
  if (announcing) return;
  announcing = true;
  requestAnimationFrame(() => {
    announcing = false;
    announce();
  });
}
