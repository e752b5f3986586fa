// The paired phone's page: pairing, and going from one slide to the next.

import { listenForLabels } from "../intake/hand_scanner.js";
import * as barcodes from "./barcodes.js";
import { barcodeIn, choose, input, on, openSlide, page, redraw, uploader } from "./page.js";
import * as server from "./server.js";
import * as store from "./store.js";
import { element, say, setText, showProblem } from "./view.js";

/** @import { Sender } from "./types.js" */

let pairingSecret = "";

/** @param {string | null | undefined} link */
function readLink(link) {
  pairingSecret = link?.match(/#pair=([\w-]+)$/)?.[1] ?? "";
  page.screen = pairingSecret ? "pair" : "";
}

function readAddress() {
  readLink(location.hash);
  history.replaceState(null, "", location.pathname);
}

/** @param {Sender} pairing */
async function unpair(pairing) {
  await store.endPairing(pairing.token ?? "");
  await store.forgetSlides(() => true);
  await server.revoke(pairing).catch((error) => {
    if (error.status !== 401) showProblem(say("notRevoked"));
  });
}

page.onDraw = () => {
  const { sender } = page.kept;
  setText("person", sender?.person ?? "");
  setText("site", sender?.siteName ?? "");
  element("demo").hidden = !sender?.isDemo;
  // A reload returns to the slide. A new visit asks which, since another may be on the stage.
  sessionStorage.setItem("slide", page.slideId);
};

on(window, "hashchange", readAddress);

on(element("scan-pairing"), "change", async () => {
  readLink(await barcodeIn(input("scan-pairing")));
  if (!pairingSecret) showProblem(say("noBarcode"));
});

on(element("pair"), "submit", async () => {
  showProblem("");
  const button = input("send-pairing");
  button.disabled = true;
  const pairing = await server.pair(pairingSecret, input("device").value).finally(() => (button.disabled = false));
  if (page.kept.sender) await unpair(page.kept.sender);
  await store.setPairing(pairing);
  readLink("");
  await openSlide("");
  navigator.storage?.persist?.();
});

on(element("unpair"), "click", async () => {
  if (page.kept.sender && confirm(say("confirmUnpair"))) await unpair(page.kept.sender);
});

on(element("next-slide"), "click", () => openSlide(""));

listenForLabels(
  /** @type {HTMLFormElement} */ (element("find")),
  (label) => element("find").offsetParent && choose(label),
  (target) => target.closest("form")?.dispatchEvent(new Event("submit", { cancelable: true })),
);

readAddress();
const reloaded = sessionStorage.getItem("slide") ?? "";
await store.forgetSlides(() => false).catch(() => showProblem(say("noStorage")));
if (reloaded && !pairingSecret) openSlide(reloaded);
else await redraw();
uploader.wake();
barcodes.prepare();
// Absent over plain HTTP, and it fails with no network. The page works without it.
navigator.serviceWorker?.register("worker.js").catch(() => {});
