import { byId } from "../../diagnosis/dom.js";
import { run, showBlocker, startCommands } from "./commands.js";
import { choose } from "./cursor.js";
import { startFields } from "./fields.js";
import { preloadTiles, startGallery } from "./gallery.js";
import { startGestures } from "./gestures.js";
import { startKeyboard } from "./keyboard.js";
import { holdLease } from "./lease.js";
import { resume } from "./outbox.js";
import { startSigning } from "./signing.js";
import { startStatus } from "./status.js";
import { groups } from "./store.js";
import { startViewer } from "./viewer.js";

startGallery();
startViewer();
startFields();
startStatus();
startSigning(showBlocker);
startGestures();
startCommands();
startKeyboard();
resume();
holdLease();

const { all } = groups();
choose(all.find((cell) => cell.open) ?? all[0]);
byId("gallery").focus({ preventScroll: true });
preloadTiles();

const asked = location.hash.slice(1);
if (asked === "manual" || asked === "preliminary") {
  history.replaceState(null, "", location.pathname);
  run(asked);
}
