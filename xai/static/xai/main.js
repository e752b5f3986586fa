import { addCommand } from "../review/bench/commands.js";
import { chosenCell } from "../review/bench/cursor.js";
import { addKey } from "../review/bench/keyboard.js";
import { announce, onChange } from "../review/client/store.js";
import { addLayer, redraw } from "../review/bench/viewer.js";
import { all } from "../diagnosis/dom.js";
import { forgetReplacedCells, tryAgain, want } from "./asking.js";
import { cellInDetail, openDetail, renderDetail, startDetail } from "./detail.js";
import { cellsToCover, drawInField, overlays, renderOverlays } from "./overlays.js";
import { method, methods } from "./setup.js";

const sliders = all(".map-opacity input", HTMLInputElement);

/** @param {string} value */
function setOpacity(value) {
  overlays.opacity = Number(value) / 100;
  for (const slider of sliders) slider.value = value;
  document.body.style.setProperty("--map-opacity", String(overlays.opacity));
  redraw();
}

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

for (const slider of sliders) slider.addEventListener("input", () => setOpacity(slider.value));
// After a drag, the arrows go from cell to cell again.
sliders[0].addEventListener("pointerup", () => sliders[0].blur());
setOpacity(sliders[0].value);
