import assert from "node:assert/strict";
import { afterEach, beforeEach, mock, test } from "node:test";

import { Server, cell, openPage } from "./client.js";

const BOX = [100, 100, 140, 140];
const shifted = (by) => [100 + by, 100, 140 + by, 140];
const mark = (name, box = BOX) => ({ name, stage: "", source: "reviewer", box, singly: false, how: "single" });
const theirs = (id, name, box = BOX, more = {}) => cell(id, name, { author: "Awa", box, ...more });
const label = (ref, name) => () => ({ action: { type: "label", cells: [ref], name }, change: { labels: { [ref]: mark(name) } } });
const add = (name) => () => ({ action: { type: "add", cell: "1:amine" }, change: { labels: { "1:amine": mark(name) } } });
const verdict = (name) => (page) => page.verdictStep(1, name, name === "rejected" ? "focus" : "");

beforeEach(() => mock.timers.enable({ apis: ["setTimeout"] }));
afterEach(() => mock.timers.reset());

/** Make `steps` with no connection while a colleague saves `change`. Gives the clashes, and a way to settle them. */
async function meet(steps, change, before = {}) {
  const server = new Server({ cells: [cell("1:0", "infected", { box: BOX })], ...before });
  const page = await openPage();
  server.state = "down";
  for (const step of steps) page.submit(step(page));
  await page.settle();
  server.change(change);
  server.state = "up";
  await page.settle();
  const edits = page.netEdits(page.outbox.entries);
  const clashes = page.findClashes(edits);
  async function keep(mine) {
    for (const clash of clashes) page.resolve(edits, clash, mine);
    page.replaceWith(page.stepsFor(edits));
    assert.ok(await page.settle());
    return sent();
  }
  const sent = () => server.applied.map(({ type, cell, cells, name }) => [type, cell ?? cells?.join(), name].filter(Boolean).join(" "));
  return { page, server, clashes: clashes.map(({ part, key }) => `${part} ${key}`), keep, sent: sent() };
}

test("changes to other cells merge unasked, and the signer is told", async () => {
  const { page, clashes, sent } = await meet([label("1:0", "uninfected")], { cells: [theirs("1:1", "infected")] });
  assert.deepEqual([clashes, sent, page.outbox.notices], [[], ["label 1:0 uninfected"], ["merged"]]);
  assert.equal(page.store.outsideChanges, 2);
});

test("two labels on one cell wait for a choice", async () => {
  for (const [keepsMine, expected] of [[true, ["label 1:0 uninfected"]], [false, []]]) {
    const { clashes, sent, keep } = await meet([label("1:0", "uninfected")], { cells: [theirs("1:0", "infected")] });
    assert.deepEqual([clashes, sent], [["labels 1:0"], []]);
    assert.deepEqual(await keep(keepsMine), expected);
  }
});

test("a reviewer's label confirms the same proposal unasked", async () => {
  const proposal = theirs("1:0", "infected", BOX, { source: "microscopist" });
  const { clashes, sent } = await meet([label("1:0", "infected")], { cells: [proposal] });
  assert.deepEqual([clashes, sent], [[], ["label 1:0 infected"]]);
});

for (const [what, change] of Object.entries({
  "a parasite": { cells: [theirs("1:0", "infected")] },
  "an unsure cell": { cells: [theirs("1:0", "unsure")] },
  "a proposed parasite": { cells: [theirs("1:0", "infected", BOX, { source: "microscopist" })] },
  "a check of all cells": { verdict: "checked" },
})) {
  test(`rejecting a field does not hide ${what}`, async () => {
    const { clashes, sent, keep } = await meet([verdict("rejected")], change);
    assert.deepEqual([clashes, sent, await keep(false)], [["verdicts 1"], [], []]);
  });
}

test("rejecting a field in which a colleague found nothing needs no question", async () => {
  const { sent } = await meet([verdict("rejected")], { cells: [theirs("1:0", "uninfected")] });
  assert.deepEqual(sent, ["verdict rejected"]);
});

test("a colleague's rejection does not hide an unsure cell", async () => {
  const { clashes, keep } = await meet([label("1:0", "unsure")], { verdict: "rejected" });
  assert.deepEqual([clashes, await keep(true)], [["verdicts 1"], ["verdict", "label 1:0 unsure"]]);
});

for (const by of [0, 5, 18]) {
  test(`a parasite that both added, ${by} pixels apart, counts once`, async () => {
    const steps = [add("uninfected"), label("1:amine", "infected")];
    const { clashes, sent } = await meet(steps, { cells: [theirs("1:atheirs", "infected", shifted(by))] });
    assert.deepEqual([clashes, sent], [[], []]);
  });

  test(`a parasite is not thrown away for another label ${by} pixels away`, async () => {
    const { clashes, keep } = await meet([add("infected")], { cells: [theirs("1:atheirs", "artefact", shifted(by))] });
    assert.deepEqual([clashes, await keep(true)], [["labels 1:atheirs"], ["label 1:atheirs infected"]]);
  });
}

test("added boxes that partly overlap may be one cell or two", async () => {
  for (const [isAnother, expected] of [[true, ["add 1:amine infected"]], [false, []]]) {
    const { clashes, keep } = await meet([add("infected")], { cells: [theirs("1:atheirs", "infected", shifted(26))] });
    assert.deepEqual([clashes, await keep(isAnother)], [["labels 1:amine"], expected]);
  }
});

test("a cell that is far off, or was on show, is another cell", async () => {
  const far = await meet([add("infected")], { cells: [theirs("1:atheirs", "infected", shifted(38))] });
  const seen = await meet([add("infected")], { comment: "Pigment" }, { cells: [theirs("1:atheirs", "infected", shifted(26))] });
  assert.deepEqual([far.sent, seen.sent], [["add 1:amine infected"], ["add 1:amine infected"]]);
});

test("a colleague's comment is kept, or shown beside the reviewer's", async () => {
  const { page } = await meet([label("1:0", "infected")], { comment: "Pigment" });
  assert.equal(page.store.reading.comment, "Pigment");
  const { clashes, server } = await meet([(each) => each.commentStep("Poor film")], { comment: "Pigment" });
  assert.deepEqual([clashes, server.review.comment], [["reading comment"], "Pigment"]);
});

test("equal counts do not clash, whatever the order of their totals", async () => {
  const count = (each) => each.countStep("manual_count", { red_cells: 9, asexual: 1, gametocytes: 0 });
  const { clashes, sent } = await meet([count], { manual_count: { asexual: 1, gametocytes: 0, red_cells: 9 } });
  assert.deepEqual([clashes, sent], [[], []]);
});

test("a parasite in a photo that became the other film is reported, and not put on another cell", async () => {
  const field_verdicts = [{ id: 1, film: "thick", status: "done", verdict: null }];
  const { page, sent } = await meet([label("1:0", "infected")], { field_verdicts });
  assert.deepEqual([sent, page.outbox.notices[0]], [[], "findingsNotSaved fieldGone"]);
});
