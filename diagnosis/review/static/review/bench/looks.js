// How a cell's state shows: always a sign and a word as well as a colour.

import { fill } from "../../diagnosis/dom.js";
import { names, setup, text } from "../client/setup.js";
import { groupOf } from "../client/store.js";

/** @type {Record<string, string>} */
export const SIGNS = {
  suspect: "?",
  doubtful: "",
  other: "",
  infected: "+",
  uninfected: "✓",
  white_cell: "W",
  artefact: "P",
  unsure: "~",
  removed: "×",
};

/** @param {import("../client/types").Cell} cell */
export function lookOf(cell) {
  if (cell.source === "model") {
    const kind = cell.suspect ? "suspect" : ["counted", "other", "reserve"].includes(groupOf(cell.ref)) ? "other" : "doubtful";
    const word = kind === "other" && cell.name === "white_cell" ? guess(cell.name) : text[kind];
    const suggestion = cell.suggestion && guess(cell.suggestion);
    return { kind, word, proposed: false, sign: SIGNS[kind], suggestion: suggestion === word ? "" : suggestion };
  }
  const name = cell.name === "infected" ? setup.films[cell.field.film].parasite : names[cell.name];
  const [word, proposed] = [names[cell.stage] ?? name, cell.undecided];
  return {
    kind: cell.name,
    word: proposed ? fill(text.proposed, { label: word }) : word,
    proposed,
    sign: SIGNS[cell.name] + (proposed ? "?" : ""),
    suggestion: "",
  };
}

/**
 * On a page, a tile shows the answer that confirming would give it.
 * @param {import("../client/types").Cell} cell
 * @param {boolean | null} isSo Whether it is taken for what the model called it.
 */
export function lookOfGuess(cell, isSo) {
  const look = lookOf(cell);
  if (look.proposed || isSo === null) return look;
  if (groupOf(cell.ref) === "counted") return { ...look, kind: "guess-no", word: names.white_cell, suggestion: "" };
  const word = isSo ? setup.films[cell.field.film].parasite : text.notParasite;
  return { ...look, kind: isSo ? "guess-yes" : "guess-no", word };
}

/** @param {string} name */
const guess = (name) => fill(text.suggested, { label: names[name] });
