import { addCommand } from "../review/bench/commands.js";
import { chosenCell } from "../review/bench/cursor.js";
import { addKey } from "../review/bench/keyboard.js";
import { announce, onChange } from "../review/client/store.js";
import { addLayer } from "../review/bench/viewer.js";
import { forgetReplacedCells, tryAgain, want } from "./asking.js";
import { cellInDetail, openDetail, renderDetail, startDetail } from "./detail.js";
import { cellsToCover, drawInField, overlays, renderOverlays } from "./overlays.js";
import { method, methods } from "./setup.js";

function askForWhatShows() {
  const inDetail = cellInDetail();
  if (inDetail) return want([inDetail.ref], methods);
  const cells = overlays.on ? cellsToCover() : [];
  want(cells.map((cell) => cell.ref), [method]);
}

addCommand("maps", () => {
  overlays.on = !overlays.on;
  announce();
});
addCommand("mapsInDetail", openDetail);
addCommand("mapsAgain", () => tryAgain((cellInDetail() ?? chosenCell())?.ref ?? ""));
addKey("e", "maps");
addKey("x", "mapsInDetail");
addLayer(drawInField);
startDetail();
for (const listener of [forgetReplacedCells, askForWhatShows, renderOverlays, renderDetail]) onChange(listener);
