import assert from "node:assert/strict";
import { test } from "node:test";

import { bestCut } from "../../diagnosis/review/static/review/bench/guessing.js";

const scores = Array.from({ length: 20 }, (_, n) => 0.025 + n / 20);
const judgedFrom = (cut) => scores.map((score) => ({ score, isParasite: score >= cut }));

test("the guess follows the reviewer's answers", () => {
  assert.deepEqual([0, 0.3, 0.8].map((cut) => bestCut(judgedFrom(cut))), [0, 0.3, 0.8]);
});

test("the best few alone do not make every suspect a parasite", () => {
  assert.equal(bestCut(judgedFrom(0).slice(-4)), bestCut([]));
  assert.ok(bestCut([]) > 0.5);
});
