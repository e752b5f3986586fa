// The frame picker, on frames composed from a drawn film.

import assert from "node:assert/strict";
import { test } from "node:test";

import { offset } from "../../diagnosis/capture/static/capture/picker/matching.js";
import { Picker } from "../../diagnosis/capture/static/capture/picker/picker.js";
import { SIDE, describe } from "../../diagnosis/capture/static/capture/picker/view.js";

const WIDTH = 2048;
const HEIGHT = 1024;
const FPS = 10;

let seed = 1;
const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;

const DRAWN = new Float32Array(WIDTH * HEIGHT).fill(210);
for (let cell = 0; cell < 2200; cell++) {
  const [x, y] = [Math.floor(random() * WIDTH), Math.floor(random() * HEIGHT)];
  for (let dy = -10; dy <= 10; dy++) {
    for (let dx = -10; dx <= 10; dx++) if (dx * dx + dy * dy < 100) DRAWN[(y + dy) * WIDTH + x + dx] = 150;
  }
}
const NOISE = Float32Array.from({ length: SIDE * SIDE + 999 }, () => 8 * (random() - 0.5));

function smear(film, step, radius) {
  const smeared = new Float32Array(film.length);
  for (let at = 0, sum = 0; at < film.length; at++, sum = 0) {
    for (let k = -radius; k <= radius; k++) sum += film[(at + k * step + film.length) % film.length];
    smeared[at] = sum / (2 * radius + 1);
  }
  return smeared;
}
const blur = (film, radius) => smear(smear(film, 1, radius), WIDTH, radius);
const SHARP = blur(DRAWN, 1);
const SOFT = blur(SHARP, 1);
const BLURRED = blur(blur(SOFT, 3), 3);
const SMEARED = smear(SHARP, 1, 12);
const GLASS = new Float32Array(WIDTH * HEIGHT).fill(210);

function frame({ x = 0, y = 0, film = SHARP, light = 1, isDisc = false, noise = 1 }) {
  const grey = new Uint8Array(SIDE * SIDE);
  const [corner, grain] = [Math.round(y) * WIDTH + Math.round(x), Math.floor(random() * 999)];
  for (let row = 0, at = 0; row < SIDE; row++) {
    for (let column = 0; column < SIDE; column++, at++) {
      const isLit = !isDisc || (row - 256) ** 2 + (column - 256) ** 2 < 240 ** 2;
      grey[at] = 5 + (isLit ? light * film[corner + row * WIDTH + column] : 0) + noise * NOISE[grain + at];
    }
  }
  return grey;
}

const rest = (pose, seconds = 0.5) => Array(Math.round(seconds * FPS)).fill(pose);
const move = (from, to, seconds, more = {}) =>
  rest({}, seconds).map((_, n, all) => ({ x: from + ((to - from) * (n + 1)) / (all.length + 1), ...more }));
const stopAndGo = (stops) =>
  stops.flatMap((x, n) => [...(n ? move(stops[n - 1], x, 0.3, { film: SMEARED }) : []), ...rest({ x })]);

/** Gives the pose of the frame that stands for each place, what was heard, and why it ended. */
function scan(poses, { fps = FPS, picker = new Picker(), from = 0 } = {}) {
  const [kept, cues] = [new Map(), []];
  let [held, sent] = [null, 0];
  for (const [n, pose] of [...poses, null].entries()) {
    const { send, hold, cue, end } = pose ? picker.judge(frame(pose), from + n / fps) : picker.finish();
    if (send) [sent] = [sent + 1, kept.set(send, held)];
    if (hold) held = pose;
    if (cue) cues.push(cue);
    if (end || !pose) return { kept: [...kept.values()], sent, cues, end };
  }
}
const placesOf = ({ kept }) => kept.map(({ x }) => x);

test("a shift is found within a pixel or two, and different fields do not match", () => {
  const pattern = (pose) => describe(frame(pose)).pattern;
  const origin = pattern({ x: 600, y: 250 });
  for (let trial = 0; trial < 12; trial++) {
    const [dx, dy] = [Math.round(600 * random() - 300), Math.round(200 * random() - 100)];
    const found = offset(origin, pattern({ x: 600 + dx, y: 250 + dy }));
    assert.ok(Math.hypot(found.x * SIDE - dx, found.y * SIDE - dy) < 2, `${dx}, ${dy}`);
    assert.equal(offset(origin, pattern({ x: 1120 + 400 * random(), y: 500 * random() })), null);
  }
});

for (const step of [520, 256, 51]) {
  test(`each rest of half a second is kept once, with steps of ${step} pixels`, () => {
    const stops = [0, step, 2 * step];
    const { kept, cues, sent } = scan(stopAndGo(stops));
    assert.deepEqual([placesOf({ kept }), cues, sent], [stops, ["kept", "kept", "kept"], 3]);
  });
}

test("a second row is kept, though each of its fields adds only a corner", () => {
  const stops = [{ x: 0 }, { x: 60 }, { x: 60, y: 60 }, { x: 0, y: 60 }];
  assert.deepEqual(scan(stops.flatMap((stop) => rest(stop))).kept, stops);
});

test("tremor, flicker and an eyepiece's rim change nothing", () => {
  const shaken = stopAndGo([20, 320, 620]).map((pose) => ({
    ...pose,
    x: pose.x + 6 * random(),
    y: 6 * random(),
    light: 1 - 0.3 * random(),
    isDisc: true,
  }));
  const hundreds = placesOf(scan(shaken)).map((x) => Math.floor(x / 100));
  assert.deepEqual(hundreds, [0, 3, 6]);
});

test("going back keeps nothing twice", () => {
  assert.deepEqual(placesOf(scan(stopAndGo([0, 300, 600, 300, 0, 150, 900]))), [0, 300, 600, 900]);
});

test("a place that the server dropped is new again", () => {
  const picker = new Picker();
  scan(stopAndGo([0, 520]), { picker });
  picker.places[0].isDropped = true;
  assert.deepEqual(placesOf(scan(stopAndGo([520, 0]), { picker, from: 1.3 })), [0]);
});

test("a dropped place is taken again, with a tick, after a little refocusing", () => {
  const nearly = SHARP.map((value, at) => 0.9 * value + 0.1 * SOFT[at]);
  const sentAgain = (isDropped) => {
    const picker = new Picker();
    scan(rest({ film: nearly }), { picker });
    picker.places[0].isDropped = isDropped;
    const { sent, cues } = scan(rest({}), { picker, from: 0.5 });
    return [sent, cues];
  };
  assert.deepEqual([sentAgain(false), sentAgain(true)], [[0, []], [1, ["kept"]]]);
});

test("an eyepiece's pointer over a pale film costs no rest", () => {
  const [picker, cues] = [new Picker(), []];
  const pale = SHARP.map((value) => 210 - (210 - value) / 4);
  for (const [n, x] of [...rest(0), ...rest(600)].entries()) {
    const grey = frame({ x, film: pale });
    for (let column = 256; column < SIDE; column++) {
      for (let row = 0; row < 8; row++) grey[(Math.round(150 + 0.4 * column) + row) * SIDE + column] = 20;
    }
    assert.ok(describe(grey).evenness < 0.5);
    cues.push(picker.judge(grey, n / FPS).cue);
  }
  assert.deepEqual(cues.filter(Boolean), ["kept", "kept"]);
});

test("focusing up and down keeps the sharpest frame", () => {
  const { kept, sent } = scan([SOFT, SOFT, SOFT, SOFT, SHARP, SOFT, BLURRED, SOFT].map((film) => ({ film })));
  assert.deepEqual([kept.map(({ film }) => film === SHARP), sent], [[true], 1]);
});

test("a sharper frame replaces one that was already sent", () => {
  const { kept, sent } = scan([...rest({ film: SOFT }, 2.2), ...rest({ film: SHARP })]);
  assert.deepEqual([kept.map(({ film }) => film === SHARP), sent], [[true], 2]);
});

test("a blurred rest asks to refocus, and a smeared move to go slower", () => {
  const blurred = scan([...rest({}), ...rest({ x: 600, film: BLURRED }, 1.6)]);
  assert.deepEqual(blurred.cues, ["kept", "refocus"]);
  const rushed = scan([...rest({}), ...move(0, 1500, 1.6, { film: SMEARED })]);
  assert.deepEqual([rushed.cues, placesOf(rushed)], [["kept", "slower"], [undefined]]);
});

for (const speed of [30, 250]) {
  test(`a drift of ${speed} pixels a second is covered without a gap or a flood`, () => {
    const end = Math.min(1200, 15 * speed);
    const places = placesOf(scan([...rest({ x: 0 }), ...move(0, end, end / speed), ...rest({ x: end })]));
    const steps = places.slice(1).map((x, n) => x - places[n]);
    assert.ok(Math.max(...steps) < 0.6 * SIDE && end - places.at(-1) < 0.07 * SIDE, String(places));
    assert.ok(places.length <= 2 + end / (0.4 * SIDE), String(places));
  });
}

test("a drift with no rest at either end is covered from its start to its end", () => {
  const places = placesOf(scan([...move(0, 560, 4), ...rest({ film: GLASS })]));
  assert.ok(places[0] < 45 && places.at(-1) > 540 && places.length === 4, String(places));
});

test("a camera of two frames a second misses no rest", () => {
  const poses = [{ x: 0 }, { x: 0 }, { x: 300, film: SMEARED }, { x: 600 }, { x: 1200 }];
  assert.deepEqual(placesOf(scan(poses, { fps: 2 })), [0, 600, 1200]);
});

test("crossing bare glass goes on, but a slide that leaves the stage ends the scan", () => {
  const after = (between) => scan([...rest({ x: 0 }), ...between, ...rest({ x: 900 })]);
  assert.deepEqual(placesOf(after(rest({ film: GLASS }, 2.5))), [0, 900]);
  const glimpse = [...rest({ film: GLASS }, 2), { x: 500, film: SMEARED }, ...rest({ film: GLASS }, 1.5)];
  for (const away of [rest({ film: GLASS }, 3.2), rest({ light: 0.02 }, 3.2), glimpse]) {
    const { end, kept } = after(away);
    assert.deepEqual([end, placesOf({ kept })], ["slideLeft", [0]]);
  }
});

test("the grain of a dim, empty stage does not carry a scan on into the next slide", () => {
  const empty = rest({ film: GLASS, light: 0.3, noise: 3 }, 3.2);
  const { end, kept } = scan([...rest({ x: 0 }), ...empty, ...rest({ x: 900 })]);
  assert.deepEqual([end, placesOf({ kept })], ["slideLeft", [0]]);
  assert.deepEqual(placesOf(scan(rest({ x: 0, light: 0.3, noise: 3 }))), [0]);
});

test("a long blur ends the scan too, since dirty optics show one with no slide", () => {
  const endAfter = (seconds) => scan([{}, {}, ...Array(seconds).fill({ film: blur(BLURRED, 5) })], { fps: 1 }).end;
  assert.deepEqual([endAfter(6), endAfter(9)], [undefined, "slideLeft"]);
});

test("a scan waits for its first field, and ends after a long pause or a time unseen", () => {
  const waited = scan([...rest({ film: GLASS }, 4), ...rest({ x: 0 })], { fps: 1 });
  assert.deepEqual([waited.end, placesOf(waited)], [undefined, [0]]);
  assert.equal(scan(rest({}, 3.3), { fps: 0.5 }).end, "longPause");
  const picker = new Picker();
  scan(rest({}), { picker });
  assert.deepEqual(scan(rest({ x: 900 }), { picker, from: 10 }), { kept: [], sent: 0, cues: [], end: "slideLeft" });
});

test("a scan does not begin on the slide that the last one left on the stage", () => {
  const earlier = new Picker();
  scan(stopAndGo([0, 400]), { picker: earlier });
  const next = (x) => scan(rest({ x }), { picker: new Picker(earlier.lastSeen) });
  assert.deepEqual(next(450), { kept: [], sent: 0, cues: [], end: "earlierSlide" });
  assert.deepEqual([next(1400).end, placesOf(next(1400))], [undefined, [1400]]);
});
