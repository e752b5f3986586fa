// Starts the bench.

import { byId, setText } from "../../diagnosis/dom.js";
import { reload, troubleOf } from "./api.js";
import { startClashes } from "./clashes.js";
import { run, showBlocker, startCommands } from "./commands.js";
import { advanceFrom } from "./cursor.js";
import { startFields } from "./fields.js";
import { startGallery } from "./gallery.js";
import { startGestures } from "./gestures.js";
import { startKeyboard } from "./keyboard.js";
import { holdLease } from "./lease.js";
import { resume } from "./outbox.js";
import { prefetchTiles } from "./pictures.js";
import { text } from "./setup.js";
import { startSigning } from "./signing.js";
import { startStatus } from "./status.js";
import { groups } from "./store.js";
import { startTrouble } from "./trouble.js";
import { startViewer } from "./viewer.js";

const RETRY_MS = 2000;
// The tiles on screen come first.
const PREFETCH_AFTER_MS = 1000;

async function start() {
  const answer = await reload();
  if (!answer.ok) {
    const trouble = troubleOf(answer);
    byId("trouble").hidden = false;
    setText(byId("trouble-text"), trouble && trouble.kind !== "offline" ? trouble.message : text.unreachable);
    setTimeout(start, RETRY_MS);
    return;
  }
  startGallery();
  startViewer();
  startFields();
  startStatus();
  startTrouble();
  startClashes();
  startSigning(showBlocker);
  startGestures();
  startCommands();
  startKeyboard();
  resume();
  holdLease();

  advanceFrom(null);
  run(byId("panes").dataset.shown === "field" ? "showField" : "showGallery");
  setTimeout(() => prefetchTiles(groups().all), PREFETCH_AFTER_MS);

  if (location.hash === "#preliminary") {
    history.replaceState(null, "", location.pathname + location.search);
    run("preliminary");
  }
}

start();
