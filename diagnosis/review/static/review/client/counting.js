// What each of the tally's buttons adds to a film's count, and how far that count has come.

/** @import { Count, FilmName, FilmSetup, RuleRow } from "./types" */

/** @type {Record<FilmName, {answer: "thick_count" | "manual_count", empty: Count, steps: Record<string, Count>}>} */
export const FILMS = {
  thick: {
    answer: "thick_count",
    empty: { fields: 0, white_cells: 0, asexual: 0, gametocytes: 0 },
    steps: {
      parasite: { asexual: 1 },
      cell: { white_cells: 1 },
      gametocyte: { gametocytes: 1 },
      field: { fields: 1 },
    },
  },
  thin: {
    answer: "manual_count",
    empty: { red_cells: 0, asexual: 0, gametocytes: 0 },
    // The red cells include the infected ones.
    steps: {
      parasite: { asexual: 1, red_cells: 1 },
      cell: { red_cells: 1 },
      gametocyte: { gametocytes: 1, red_cells: 1 },
      field: { red_cells: 10 },
    },
  },
};

// With fewer white cells than this, a density says little until two fields are done.
const WHITE_CELLS_FOR_A_GUESS = 20;

/** @type {(count: Count, film: FilmName, step: string) => Count} */
export function afterStep(count, film, step) {
  const added = Object.entries(FILMS[film].steps[step]).map(([name, n]) => [name, count[name] + n]);
  return { ...count, ...Object.fromEntries(added) };
}

/**
 * The row of the server's stopping rule that applies to a number of asexual parasites.
 * @type {(rule: RuleRow[], asexual: number) => RuleRow}
 */
export function rowFor(rule, asexual) {
  return rule.findLast((row) => row.from_asexual <= asexual) ?? rule[0];
}

/**
 * @param {Count} count
 * @param {Pick<FilmSetup, "rule" | "reference" | "cells_per_ul" | "max_per_ul">} film
 */
export function progressOf(count, { rule, reference, cells_per_ul, max_per_ul }) {
  const row = rowFor(rule, count.asexual);
  const [n, cells] = [count[row.count], count[reference]];
  const density = (count.asexual * cells_per_ul) / Math.max(cells, 1);
  const isSettled = row === rule.at(-1) && (cells >= WHITE_CELLS_FOR_A_GUESS || count.fields >= 2);
  const isCrowded = isSettled && density > (max_per_ul ?? Infinity);
  const signal = isCrowded ? "useThin" : n >= row.target ? "enough" : "";
  return { unit: row.count, n, target: row.target, signal, density: cells ? density : 0 };
}

/**
 * The film to open on: the one that was counted, and of two the one that gives the density.
 * @param {Pick<import("./types").Answers, "thick_count" | "manual_count">} reading
 * @param {string} densityFrom
 * @returns {FilmName}
 */
export function countedFilm({ thick_count: thick, manual_count: thin }, densityFrom) {
  const hasThickTally = thick && Object.keys(FILMS.thick.empty).some((name) => thick[name]);
  const onlyThinIsPositive = thin && hasParasites(thin) && !hasParasites(thick);
  return thin && (!hasThickTally || onlyThinIsPositive || densityFrom === "thin") ? "thin" : "thick";
}

/** @param {Count | null} count */
export const hasParasites = (count) => Boolean(count?.asexual || count?.gametocytes);
