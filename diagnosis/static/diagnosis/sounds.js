// A sound of its own for each button and signal, for a reader whose eyes are on the microscope.

// Each is a wave form, the seconds that a note lasts, and the notes in hertz.
/** @type {Record<string, [OscillatorType, number, number[]]>} */
const SOUNDS = {
  parasite: ["sine", 0.06, [1320]],
  cell: ["triangle", 0.06, [440]],
  gametocyte: ["sine", 0.07, [880, 1760]],
  field: ["square", 0.04, [196]],
  undo: ["triangle", 0.08, [520, 330]],
  enough: ["sine", 0.18, [523, 659, 784, 1047]],
  useThin: ["sawtooth", 0.2, [880, 587, 880, 587]],
  trouble: ["sawtooth", 0.3, [150, 150]],
  // A scan's.
  kept: ["sine", 0.02, [2640]],
  slower: ["square", 0.14, [392, 294]],
  refocus: ["triangle", 0.16, [698, 740]],
  ended: ["sine", 0.18, [784, 659, 523, 392]],
};

/** @type {AudioContext | undefined} */
let shared;

function runningContext() {
  // An iPhone's silent switch mutes every other type of session.
  if ("audioSession" in navigator) Object.assign(Object(navigator.audioSession), { type: "playback" });
  shared ??= new AudioContext();
  shared.resume();
  return shared;
}

// A phone starts sound only as a finger lifts, and the tally counts as it comes down.
addEventListener("touchend", runningContext);

/** @param {string} name */
export function play(name) {
  const [type, seconds, notes] = SOUNDS[name];
  const context = runningContext();
  notes.forEach((frequency, place) => {
    const start = context.currentTime + place * seconds;
    const oscillator = new OscillatorNode(context, { type, frequency });
    const volume = new GainNode(context);
    volume.gain.setValueAtTime(0.25, start);
    volume.gain.exponentialRampToValueAtTime(0.02, start + seconds);
    oscillator.connect(volume).connect(context.destination);
    oscillator.start(start);
    oscillator.stop(start + seconds);
  });
  if (notes.length > 2) navigator.vibrate?.([200, 100, 200]);
}
