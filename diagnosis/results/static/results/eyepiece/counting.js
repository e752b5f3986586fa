// What each button adds to a film's count, and when the count is enough.

/**
 * @typedef {Record<string, number>} Count
 * @typedef {{unit: string, n: number, target: number, signal: string, density: number | null}} Progress
 */

/** @type {Record<string, {empty: Count, steps: Record<string, Count>, progress: (counts: Count[], rule: Count) => Progress}>} */
export const FILMS = {
  thick: {
    empty: { fields: 0, white_cells: 0, asexual: 0, gametocytes: 0 },
    steps: {
      parasite: { asexual: 1 },
      cell: { white_cells: 1 },
      gametocyte: { gametocytes: 1 },
      field: { fields: 1 },
    },
    progress: thickProgress,
  },
  thin: {
    empty: { red_cells: 0, asexual: 0, gametocytes: 0 },
    // The red cells include the infected ones.
    steps: {
      parasite: { asexual: 1, red_cells: 1 },
      cell: { red_cells: 1 },
      gametocyte: { gametocytes: 1, red_cells: 1 },
      field: { red_cells: 10 },
    },
    progress: thinProgress,
  },
};

// With fewer white cells than this, a density says little until two fields are done.
const WHITE_CELLS_FOR_A_GUESS = 20;

/** @param {Count[]} counts The count after each step so far, the present one last. */
function thickProgress(counts, rule) {
  const { fields, white_cells: cells, asexual } = counts.at(-1);
  if (!asexual) {
    const signal = fields >= rule.minimum_fields ? "enough" : "";
    return { unit: "fields", n: fields, target: rule.minimum_fields, signal, density: null };
  }
  // The short count needs its parasites by the time that its last white cell is counted.
  const before = counts.findLastIndex((count) => count.white_cells < rule.short_count);
  const isShort = (counts[before + 1] ?? counts.at(-1)).asexual >= rule.parasites;
  const target = isShort ? rule.short_count : rule.long_count;
  const density = (asexual * rule.cells_per_ul) / Math.max(cells, 1);
  const isSettled = asexual >= rule.parasites && (cells >= WHITE_CELLS_FOR_A_GUESS || fields >= 2);
  let signal = cells >= target ? "enough" : "";
  if (isSettled && density > rule.max_per_ul) signal = "useThin";
  return { unit: "white_cells", n: cells, target, signal, density: cells ? density : null };
}

/** @param {Count[]} counts */
function thinProgress(counts, rule) {
  const { red_cells: cells, asexual } = counts.at(-1);
  const target = asexual >= rule.parasites ? rule.minimum_cells : rule.target_cells;
  const density = asexual ? (asexual * rule.cells_per_ul) / cells : null;
  return { unit: "red_cells", n: cells, target, signal: cells >= target ? "enough" : "", density };
}
