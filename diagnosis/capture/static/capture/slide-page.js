// A slide's own scan page, for the person who is signed in.

import { on, openSlide, page, scanning, uploader } from "./page.js";
import { simulatedStage } from "./sources.js";
import * as store from "./store.js";
import { element, say, showProblem } from "./view.js";

const { sender, slide, asksFirst, drawnFilm, startsDrawn } = JSON.parse(element("slide-page").textContent ?? "");
const drawnStage = () => simulatedStage(drawnFilm);

store.useSignIn(sender);
if (drawnFilm) on(element("scan-drawn"), "click", () => page.slide && scanning.start(page.slide, drawnStage));

// Unlike a phone's page, this one is left as soon as the slide is done, and nothing is sent then.
addEventListener("beforeunload", (event) => {
  const isGoing = (/** @type {string} */ id) => id === page.slideId && page.slide?.state !== "closedSlide";
  if (page.kept.photos.some((photo) => isGoing(photo.slideId) && store.isUnsent(photo))) event.preventDefault();
});
// The last frames must reach the server before the review opens.
let isLeaving = false;
element("slide-head").addEventListener("submit", async (event) => {
  if (isLeaving) return;
  event.preventDefault();
  isLeaving = true;
  scanning.stop("stopped");
  await uploader.wake();
  event.submitter?.click();
  isLeaving = false;
});

try {
  // A computer is shared, so it keeps nothing of the slides that are done with.
  await store.forgetSlides(({ owner, serverId }) => owner === sender.owner && serverId !== slide.serverId);
  await openSlide(await store.addSlide(sender, slide), startsDrawn ? drawnStage : undefined, asksFirst);
} catch {
  showProblem(say("noStorage"));
}
