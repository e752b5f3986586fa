import assert from "node:assert/strict";
import { test } from "node:test";

import { FILMS, afterStep, countedFilm, progressOf } from "../../diagnosis/review/static/review/client/counting.js";

const row = (from_asexual, count, target) => ({ from_asexual, count, target });
const THICK = {
  rule: [row(0, "fields", 100), row(1, "white_cells", 500), row(100, "white_cells", 200)],
  reference: "white_cells",
  cells_per_ul: 8000,
  max_per_ul: 80_000,
};
const THIN = { rule: [row(0, "red_cells", 5000), row(80, "red_cells", 1000)], reference: "red_cells", cells_per_ul: 5e6, max_per_ul: null };
const thick = (totals) => ({ ...FILMS.thick.empty, ...totals });
const thin = (totals) => ({ ...FILMS.thin.empty, ...totals });

test("the red cells include the infected ones", () => {
  const steps = [...Array(12).fill("parasite"), ...Array(10).fill("field"), "cell", "cell", "gametocyte"];
  const count = steps.reduce((before, step) => afterStep(before, "thin", step), thin());
  assert.deepEqual(count, { red_cells: 115, asexual: 12, gametocytes: 1 });
});

test("a step keeps an outcome that was reported without counts", () => {
  const stated = { stated: "seen", stated_per_ul: 300_000 };
  assert.deepEqual(afterStep(thick(stated), "thick", "cell"), thick({ ...stated, white_cells: 1 }));
});

for (const [totals, unit, target, signal] of [
  [{ fields: 99 }, "fields", 100, ""],
  [{ fields: 100, gametocytes: 2 }, "fields", 100, "enough"],
  [{ fields: 100, asexual: 1, white_cells: 499 }, "white_cells", 500, ""],
  [{ asexual: 99, white_cells: 330 }, "white_cells", 500, ""],
  [{ asexual: 100, white_cells: 330 }, "white_cells", 200, "enough"],
  [{ asexual: 2000, white_cells: 200 }, "white_cells", 200, "enough"],
  [{ asexual: 2001, white_cells: 200 }, "white_cells", 200, "useThin"],
  [{ asexual: 300, white_cells: 5, fields: 1 }, "white_cells", 200, ""],
  [{ asexual: 300, white_cells: 5, fields: 2 }, "white_cells", 200, "useThin"],
]) {
  test(`a thick film at ${JSON.stringify(totals)}`, () => {
    const found = progressOf(thick(totals), THICK);
    assert.deepEqual([found.unit, found.target, found.signal], [unit, target, signal]);
  });
}

test("the rule and the blood count are the server's", () => {
  const site = { ...THICK, rule: [row(0, "fields", 200), row(1, "white_cells", 50)], cells_per_ul: 4000 };
  assert.equal(progressOf(thick({ fields: 100 }), site).signal, "");
  const { signal, density } = progressOf(thick({ asexual: 10, white_cells: 50 }), site);
  assert.deepEqual([signal, density], ["enough", 800]);
});

test("a thin film is never too crowded, and has no density without cells", () => {
  assert.equal(progressOf(thin({ asexual: 500, red_cells: 1000 }), THIN).signal, "enough");
  assert.equal(progressOf(thin({ asexual: 79, red_cells: 1000 }), THIN).signal, "");
  assert.equal(progressOf(thick({ asexual: 3 }), THICK).density, 0);
});

test("the tally opens on the film that was counted", () => {
  const [positive, heavy] = [thick({ asexual: 9, white_cells: 500 }), thin({ asexual: 150, red_cells: 1000 })];
  const opens = (thick_count, manual_count, densityFrom) => countedFilm({ thick_count, manual_count }, densityFrom);
  assert.equal(opens(null, null, ""), "thick");
  assert.equal(opens(null, heavy, "thin"), "thin");
  assert.equal(opens(null, thin({ red_cells: 20 }), ""), "thin");
  assert.equal(opens(thick({ stated: "seen", stated_per_ul: 900 }), heavy, "thick"), "thin");
  assert.equal(opens(thick({ fields: 1 }), thin({ gametocytes: 1, red_cells: 90 }), "thick"), "thin");
  assert.equal(opens(positive, heavy, "thick"), "thick");
  assert.equal(opens(positive, heavy, "thin"), "thin");
});
