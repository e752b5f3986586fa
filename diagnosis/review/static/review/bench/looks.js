// How a cell's state shows: always a sign and a word as well as a colour.

import { fill } from "../../diagnosis/dom.js";
import { text } from "./setup.js";

const SIGNS = {
  suspect: "?",
  doubtful: "",
  infected: "+",
  uninfected: "✓",
  white_cell: "W",
  artefact: "P",
  unsure: "~",
  removed: "×",
};

export function lookOf(cell) {
  const judged = cell.source !== "model";
  const kind = judged ? cell.name : cell.suspect ? "suspect" : "doubtful";
  const word = judged ? text.names[cell.stage || cell.name] : text[kind];
  const proposed = judged && cell.undecided;
  return {
    kind,
    proposed,
    suggestion: cell.suggestion && fill(text.suggested, { label: text.names[cell.suggestion] }),
    sign: SIGNS[kind] + (proposed ? "?" : ""),
    word: proposed ? fill(text.proposed, { label: word }) : word,
  };
}
