// In the signing dialog of a clear slide: one page of the model's best suspects.

/** @import { ApiReview, Cell } from "./types" */

import { byId, element } from "../../diagnosis/dom.js";
import { submit } from "./outbox.js";
import { drawCell } from "./pictures.js";
import { confirms, setup } from "./setup.js";
import { cellsAt } from "./store.js";

// The tiles must have been there this long, so that a double press signs nothing unseen.
const GLANCE_MS = 1000;
const RETRY_MS = 2000;
const MOSTLY = 0.7;
/** @type {Set<Element>} The tiles that have not been on screen with their pictures. */
let unseen = new Set();

export const secondLook = {
  /** @type {Cell[]} Signing says that none of these is a parasite. */
  cells: [],
  isSeen: true,
};

/**
 * Show a review's second look, if that is all that it still asks for.
 * @param {ApiReview} review
 * @param {() => void} onSeen
 */
export function showSecondLook(review, onSeen) {
  const asked = cellsAt(review.cells.filter((cell) => cell.undecided).map((cell) => cell.id));
  // What a microscopist marked is never dismissed with a page.
  const isPlain = asked.every(({ source, name }) => source === "model" || !["infected", "unsure"].includes(name));
  const cells = confirms && review.second_look && isPlain ? asked : [];
  Object.assign(secondLook, { cells, isSeen: !cells.length });
  const canvases = cells.map(() => element("canvas", { width: 1, height: 1 }));
  unseen = new Set(canvases);
  byId("second-look-tiles").replaceChildren(...canvases);
  byId("second-look").hidden = !cells.length;
  if (!cells.length) return;
  const isStale = () => secondLook.cells !== cells;
  const markSeen = () => {
    if (isStale()) return;
    secondLook.isSeen = true;
    onSeen();
  };
  const watcher = new IntersectionObserver(
    (entries) => {
      for (const { target, intersectionRatio } of entries) if (intersectionRatio >= MOSTLY) unseen.delete(target);
      if (unseen.size && !isStale()) return;
      watcher.disconnect();
      glanced.then(markSeen);
    },
    { threshold: MOSTLY },
  );
  let glanced = Promise.resolve();
  const watch = () => {
    glanced = new Promise((resolve) => setTimeout(resolve, GLANCE_MS));
    for (const canvas of canvases) watcher.observe(canvas);
  };
  const draw = () =>
    Promise.all(cells.map((cell, n) => drawCell(canvases[n], cell))).then(
      watch,
      () => isStale() || setTimeout(draw, RETRY_MS),
    );
  draw();
}

/** Whether signing may go on. If not, this scrolls to the tiles that are still to be seen. */
export function requireSecondLook() {
  if (!secondLook.isSeen) [...unseen][0]?.scrollIntoView({ block: "start" });
  return secondLook.isSeen;
}

export function dismissSecondLook() {
  const cells = secondLook.cells.filter((cell) => !cell.confirmed);
  if (!cells.length) return;
  /** @param {Cell} cell */
  const dismissed = ({ name, field, box }) => {
    const none = setup.films[field.film].labels.includes("uninfected") ? "uninfected" : "artefact";
    return { name: name === "infected" ? none : name, stage: "", source: "reviewer", box, singly: false, how: "batch" };
  };
  const labels = Object.fromEntries(cells.map((cell) => [cell.ref, dismissed(cell)]));
  submit({ action: { type: "dismiss", cells: Object.keys(labels) }, change: { labels } });
}
