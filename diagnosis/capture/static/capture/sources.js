// Where a scan's frames come from: a live camera, a recorded video, or the demo's drawn film.

/** @import { Source } from "./types.js" */

/** Its message is the name of the words to show. */
export class NoSource extends Error {}

const CHOSEN_CAMERA = "smearlab-camera";
// A recording that has run further than this since its last frame is wound back.
const LONGEST_SKIP = 0.2;
/** @type {Record<string, string>} */
const CAMERA_FAULTS = { NotAllowedError: "cameraDenied", NotFoundError: "noCamera", SecurityError: "cameraDenied" };

const now = () => performance.now() / 1000;
const newVideo = () => Object.assign(document.createElement("video"), { muted: true, playsInline: true });

/** @param {string} id */
export const chooseCamera = (id) => localStorage.setItem(CHOSEN_CAMERA, id);

export async function cameras() {
  return (await navigator.mediaDevices.enumerateDevices()).filter(({ kind }) => kind === "videoinput");
}

/** @returns {Promise<Source & {id?: string}>} */
export async function camera() {
  if (!navigator.mediaDevices) throw new NoSource("needsHttps");
  const stream = await openCamera(localStorage.getItem(CHOSEN_CAMERA));
  const [track] = stream.getVideoTracks();
  const video = Object.assign(newVideo(), { srcObject: stream });
  /** @type {Source & {id?: string}} */
  const source = {
    id: track.getSettings().deviceId,
    picture: video,
    time() {
      // Not `autoplay`, which a phone pauses while the picture is scrolled out of sight.
      if (video.paused) video.play().catch(() => {});
      return video.readyState >= video.HAVE_CURRENT_DATA && !video.paused && !track.muted ? now() : null;
    },
    stop: () => track.stop(),
  };
  track.addEventListener("ended", () => source.onEnd?.("unplugged"));
  return source;
}

/** @type {(id: string | null) => Promise<MediaStream>} */
async function openCamera(id) {
  const which = id ? { deviceId: { exact: id } } : { facingMode: "environment" };
  // The most pixels that it has, unless they come too slowly to see the stage rest.
  const video = { ...which, width: 4096, height: 3072, frameRate: 15, resizeMode: "none" };
  try {
    return await navigator.mediaDevices.getUserMedia({ video });
  } catch (error) {
    const { name } = /** @type {Error} */ (error);
    if (id && ["OverconstrainedError", "NotFoundError"].includes(name)) return openCamera(null);
    throw new NoSource(CAMERA_FAULTS[name] ?? "cameraBusy");
  }
}

/**
 * @param {File} file
 * @returns {Promise<Source>}
 */
export async function recording(file) {
  const video = Object.assign(newVideo(), { src: URL.createObjectURL(file) });
  const close = () => URL.revokeObjectURL(video.src);
  await video.play().catch(() => {});
  if (!video.videoWidth) {
    close();
    throw new NoSource("badVideo");
  }
  let last = -LONGEST_SKIP / 2;
  let isWoundBack = false;
  /** @type {Source} */
  const source = {
    picture: video,
    time() {
      if (video.seeking || video.readyState < video.HAVE_CURRENT_DATA) return null;
      // A slow device steps through the video, and so misses no rest.
      if (video.currentTime - last > LONGEST_SKIP && !isWoundBack) {
        video.pause();
        video.currentTime = last + LONGEST_SKIP / 2;
        video.playbackRate = Math.max(0.25, video.playbackRate * 0.8);
        isWoundBack = true;
        return null;
      }
      if (video.ended) source.onEnd?.("videoEnded");
      else if (isWoundBack) video.play().catch(() => {});
      isWoundBack = false;
      return video.ended || video.currentTime === last ? null : (last = video.currentTime);
    },
    resume: () => video.play(),
    stop: () => video.pause(),
    close,
  };
  video.addEventListener("error", () => source.onEnd?.("badVideo"));
  return source;
}

const STAGE = { width: 960, height: 720, rest: 0.9, move: 0.5, overlap: 0.25 };

/**
 * Moves a simulated stage over a picture, row by row, and rests on each field.
 * @param {string} url
 * @returns {Promise<Source>}
 */
export async function simulatedStage(url) {
  const film = Object.assign(new Image(), { src: url });
  await film.decode().catch(() => Promise.reject(new NoSource("noServer")));
  const { width, height, rest, move, overlap } = STAGE;
  /** @type {(whole: number, side: number) => number[]} */
  const steps = (whole, side) =>
    Array.from({ length: Math.floor((whole - side) / (side * (1 - overlap))) + 1 }, (_, n) => n * side * (1 - overlap));
  const columns = steps(film.width, width);
  const stops = steps(film.height, height).flatMap((y, row) =>
    (row % 2 ? [...columns].reverse() : columns).map((x) => ({ x, y })),
  );
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  const began = now();
  /** @type {Source} */
  const source = {
    picture: canvas,
    time() {
      const time = now() - began;
      const stop = Math.floor(time / (rest + move));
      const [from, to = from] = stops.slice(stop);
      if (!from) {
        source.onEnd?.("videoEnded");
        return null;
      }
      const part = Math.max(0, (time - stop * (rest + move) - rest) / move);
      const [x, y] = [from.x + part * (to.x - from.x), from.y + part * (to.y - from.y)];
      canvas.getContext("2d")?.drawImage(film, -Math.round(x), -Math.round(y));
      return time;
    },
    stop() {},
  };
  return source;
}
