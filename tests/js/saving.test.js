import assert from "node:assert/strict";
import { afterEach, beforeEach, mock, test } from "node:test";

import { afterStep } from "../../diagnosis/review/static/review/client/counting.js";
import { Server, openPage } from "./client.js";

const thick = (totals) => ({ fields: 0, white_cells: 0, asexual: 0, gametocytes: 0, ...totals });
let server, page;

beforeEach(async () => {
  mock.timers.enable({ apis: ["setTimeout"] });
  server = new Server();
  page = await openPage();
});
afterEach(() => mock.timers.reset());

function press(step, times = 1) {
  for (let n = 0; n < times; n += 1) page.setCount("thick", afterStep(page.countOf("thick"), "thick", step));
}

test("presses are saved together, by themselves", async () => {
  press("parasite", 30);
  press("cell", 20);
  assert.equal(Object.keys(localStorage).length, 1);
  mock.timers.tick(5000);
  await new Promise((resolve) => page.onChange(resolve));
  assert.deepEqual(server.applied.map(({ count }) => count), [thick({ asexual: 30, white_cells: 20 })]);
  assert.deepEqual(Object.keys(localStorage), []);
});

test("presses after a save whose answer was lost are not taken for a repeat of it", async () => {
  server.state = "deaf";
  press("parasite", 2);
  await page.settle();
  page = await openPage();
  press("parasite", 3);
  server.state = "up";
  assert.ok(await page.settle());
  assert.equal(server.review.thick_count.asexual, 5);
});

test("a count that was changed elsewhere is not replaced by later presses", async () => {
  press("parasite");
  server.change({ thick_count: thick({ fields: 100 }) });
  await page.reload();
  press("parasite");
  await page.settle();
  const [{ mine, theirs }] = page.findClashes(page.netEdits(page.outbox.entries));
  assert.deepEqual([mine.asexual, theirs.fields, server.applied], [2, 100, []]);
});

test("a refused change does not hold up the count", async () => {
  server.refuses = "species";
  page.submit(page.speciesStep(["vivax"], {}));
  press("parasite");
  assert.ok(await page.settle());
  assert.deepEqual([server.review.thick_count.asexual, page.outbox.notices], [1, ["notSaved No."]]);
});

test("a comment is saved, and never stored in the browser", async () => {
  server.state = "down";
  page.submitSoon(page.commentStep(" Amina  has "));
  await page.settle();
  page.submitSoon(page.commentStep(" Amina  has pigment"));
  press("parasite");
  assert.doesNotMatch(JSON.stringify([localStorage, sessionStorage]), /Amina/);
  server.state = "up";
  await page.settle();
  assert.equal(server.review.comment, "Amina has pigment");
});

test("a comment that a reload lost is owned up to, and lets no later count past a colleague's", async () => {
  server.state = "down";
  page.submitSoon(page.commentStep("Pigment"));
  press("parasite");
  await page.settle();
  server.change({ thick_count: thick({ asexual: 70 }) });
  server.state = "up";
  page = await openPage();
  assert.deepEqual([page.outbox.notices, page.outbox.trouble.kind, server.applied], [["commentLost"], "clash", []]);
});

test("undo survives a reload, and stops at a count from elsewhere", async () => {
  press("parasite", 2);
  page = await openPage();
  page.undoCount("thick");
  await page.settle();
  assert.equal(server.review.thick_count.asexual, 1);
  server.change({ thick_count: thick({ asexual: 70 }) });
  await page.reload();
  page.undoCount("thick");
  assert.equal(page.countOf("thick").asexual, 70);
});

test("a count that is undone to nothing is no count", async () => {
  press("field");
  await page.settle();
  page.undoCount("thick");
  await page.settle();
  assert.equal(server.review.thick_count, null);
});

test("a count that a signed reading lacks is kept", async () => {
  press("parasite");
  server.change({ thick_count: thick({ fields: 100 }), finished_at: "2026-01-01" });
  await page.settle();
  assert.deepEqual([page.outbox.trouble.kind, page.storedEntries().length], ["closed", 1]);
});

test("no press is lost or counted twice, whatever the network does", async () => {
  let seed = 1;
  const random = (n) => (seed = (seed * 48271) % 2147483647) % n;
  let pressed = 0;
  for (let turn = 0; turn < 400; turn += 1) {
    const event = random(20);
    if (event < 10) {
      press("parasite");
      pressed += 1;
    } else if (event < 13) server.state = ["up", "down", "deaf"][random(3)];
    else if (event < 16) page.settle();
    else if (event < 19) await new Promise(setImmediate);
    else if (server.state !== "down") page = await page.settle().then(openPage);
    assert.equal(page.countOf("thick").asexual, pressed);
  }
  await page.settle();
  server.state = "up";
  assert.ok(await page.settle());
  assert.equal(server.review.thick_count.asexual, pressed);
});
