// Starts the tally on its own page.

import { startTally } from "./pad.js";

// A phone that locks its screen would swallow the next presses.
const keepAwake = () => document.hidden || navigator.wakeLock?.request().catch(() => {});
document.addEventListener("visibilitychange", keepAwake);
keepAwake();

startTally();
