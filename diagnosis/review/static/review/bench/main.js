// Starts the bench.

import { byId } from "../../diagnosis/dom.js";
import { offerClashes } from "../client/clashes.js";
import { run, showBlocker, startCommands } from "./commands.js";
import { advanceFrom } from "./cursor.js";
import { mayAcceptMany } from "./edits.js";
import { startFaults } from "./faults.js";
import { startFields } from "./fields.js";
import { firstCall } from "./first-call.js";
import { startGallery } from "./gallery.js";
import { startGestures } from "./gestures.js";
import { startKeyboard } from "./keyboard.js";
import { followPage } from "./paging.js";
import { prefetchTiles } from "../client/tiles.js";
import { startSigning } from "../client/signing.js";
import { startStatus } from "./status.js";
import { groups, onChange } from "../client/store.js";
import { startClient } from "../client/start.js";
import { startViewer } from "./viewer.js";

// The tiles on screen come first.
const PREFETCH_AFTER_MS = 1000;

await startClient(() => {
  // Before anything draws a tile.
  onChange(() => followPage(mayAcceptMany()));
  startGallery();
  startViewer();
  startFields();
  startFaults();
  startStatus();
  offerClashes();
  startSigning(showBlocker);
  startGestures();
  startCommands();
  startKeyboard();
}, firstCall);

advanceFrom(null);
run(byId("panes").dataset.shown === "field" ? "showField" : "showGallery");
setTimeout(() => prefetchTiles(groups().all), PREFETCH_AFTER_MS);

if (location.hash === "#preliminary") {
  history.replaceState(null, "", location.pathname + location.search);
  run("preliminary");
}
