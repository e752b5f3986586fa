// What the device keeps. A photo that cannot be stored is held in memory until it can, or is sent.
//
//   device  "pairing": the token and its owner
//   slides  by id
//   photos  by id. A scan's frame is forgotten as soon as the server has it
//   bytes   a photo's file, under its id, until the server has acknowledged it

import { resultOf, transact } from "./database.js";

/** @import { Sender, Photo, Slide, SlideRef, Stored } from "./types.js" */
/** @import { Stores } from "./database.js" */

const REMEMBER_MS = 24 * 3600 * 1000;

/** @type {Map<string, {photo: Photo, slide: Slide, content: ArrayBuffer, wasRefused?: boolean}>} */
const held = new Map();
// The photos that were last read, to number new ones while storage is away.
/** @type {Photo[]} */
let lastRead = [];
/** @type {Sender | undefined} */
let signedIn;

/**
 * Makes this page send as the person who is signed in, whoever has paired the device.
 * @param {Sender} sender
 */
export const useSignIn = (sender) => (signedIn = sender);

/**
 * @template T
 * @param {(stores: Stores) => T | Promise<T>} work
 */
const write = (work) => transact("readwrite", work);

/** @type {(store: IDBObjectStore) => Promise<Photo[]>} */
const allPhotos = (store) => resultOf(store.getAll());
/** @type {(store: IDBObjectStore) => Promise<Slide[]>} */
const allSlides = (store) => resultOf(store.getAll());

/** @type {(store: IDBObjectStore, id: string, changes: object) => Promise<void>} */
async function patch(store, id, changes) {
  const row = await resultOf(store.get(id));
  if (row) store.put({ ...row, ...changes }, id);
}

// crypto.randomUUID does not exist over plain HTTP.
export function newId() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** @param {Photo[]} stored */
const withHeld = (stored) => [
  ...stored.filter(({ id }) => !held.has(id)),
  ...[...held.values()].map(({ photo }) => photo),
];

/** @param {Photo} photo */
export const isUnsent = (photo) => !photo.fieldId;

/** How many photos would be lost if the page were closed. */
export const heldCount = () => held.size;
/** How many of those the storage has refused. */
export const refusedCount = () => [...held.values()].filter(({ wasRefused }) => wasRefused).length;

/** @returns {Promise<Stored>} */
export const everything = () =>
  transact("readonly", async ({ device, slides, photos }) => {
    const sender = signedIn ?? (await resultOf(device.get("pairing")));
    const found = (await allSlides(slides)).sort((a, b) => a.startedAt - b.startedAt);
    lastRead = await allPhotos(photos);
    return { sender, slides: found, photos: withHeld(lastRead).sort((a, b) => a.number - b.number) };
  });

/** @param {Sender} pairing */
export const setPairing = (pairing) => write(({ device }) => device.put(pairing, "pairing"));

/**
 * Forgets the pairing, unless another tab has paired the phone anew since `token` was read.
 * @param {string} token
 */
export const endPairing = (token) =>
  write(async ({ device }) => {
    if ((await resultOf(device.get("pairing")))?.token === token) device.delete("pairing");
  });

/** @type {(by: {owner: string, person: string}, which: SlideRef) => Slide} */
function newSlide({ owner, person }, which) {
  return { id: newId(), owner, person, ...which, startedAt: Date.now(), state: "unchecked" };
}

/**
 * Gives the id of the slide's record, which is added unless the sender has one.
 * @type {(sender: Sender, which: SlideRef) => Promise<string>}
 */
export const addSlide = (sender, which) =>
  write(async ({ slides }) => {
    const known = (await allSlides(slides)).find(
      ({ owner, serverId }) => owner === sender.owner && serverId && serverId === which.serverId,
    );
    const slide = { ...newSlide(sender, which), ...(known && { id: known.id, isScanned: known.isScanned }) };
    slides.put(slide, slide.id);
    return slide.id;
  });

/** @type {(id: string, changes: Partial<Slide>) => Promise<void>} */
export const updateSlide = (id, changes) => write(({ slides }) => patch(slides, id, changes));

/**
 * Changes several slides at once, each from how it is stored now.
 * @param {(slide: Slide) => Partial<Slide> | undefined} changesFor
 */
export const updateSlides = (changesFor) =>
  write(async ({ slides }) => {
    for (const slide of await allSlides(slides)) {
      const changed = { ...slide, ...changesFor(slide) };
      if (JSON.stringify(changed) !== JSON.stringify(slide)) slides.put(changed, slide.id);
    }
  });

/**
 * Puts a slide's unsent photos on another slide. Those that the server has stay as they are.
 * @type {(wrong: Slide, which: SlideRef) => Promise<string>}
 */
export async function correctSlide(wrong, which) {
  const slide = newSlide(wrong, which);
  const moved = { slideId: slide.id, refusal: null };
  await write(async ({ slides, photos }) => {
    slides.put(slide, slide.id);
    const own = (await allPhotos(photos)).filter((photo) => photo.slideId === wrong.id);
    for (const photo of own.filter(isUnsent)) photos.put({ ...photo, ...moved }, photo.id);
    if (own.every(isUnsent)) slides.delete(wrong.id);
  });
  for (const each of held.values()) {
    if (each.slide.id === wrong.id) Object.assign(each, { slide, photo: { ...each.photo, ...moved } });
  }
  return slide.id;
}

/** @type {(slide: Slide, file: File, film: string) => Promise<string>} */
export async function addPhoto(slide, file, film) {
  // A copy, since the camera's own file may be gone after a reload.
  const content = await file.arrayBuffer();
  await everything().catch(() => {});
  const own = withHeld(lastRead).filter((photo) => photo.slideId === slide.id && !photo.isFrame);
  const number = 1 + Math.max(0, ...own.map((photo) => photo.number));
  const photo = { id: newId(), slideId: slide.id, number, film };
  held.set(photo.id, { photo, slide, content });
  await storeHeld();
  return photo.id;
}

/** @type {(slide: Slide, frame: Pick<Photo, "id" | "replaces">, content: ArrayBuffer) => Promise<void>} */
export function addFrame(slide, frame, content) {
  held.set(frame.id, { photo: { ...frame, slideId: slide.id, number: Date.now(), isFrame: true }, slide, content });
  return storeHeld();
}

/** Moves held photos into storage, as far as it takes them. */
export async function storeHeld() {
  for (const id of [...held.keys()]) {
    await write(async ({ slides, photos, bytes }) => {
      const slideIds = await resultOf(slides.getAllKeys());
      const each = held.get(id);
      if (!each) return;
      // Another tab may have forgotten the slide while the camera was open.
      const { slide } = each;
      if (!slideIds.includes(slide.id)) slides.put({ ...slide, state: "unchecked" }, slide.id);
      photos.put(each.photo, id);
      bytes.put(each.content, id);
    }).then(
      () => held.delete(id),
      () => Object.assign(held.get(id) ?? {}, { wasRefused: true }),
    );
  }
}

/** @type {(id: string) => Promise<ArrayBuffer | undefined>} */
export const bytesOf = async (id) =>
  held.get(id)?.content ?? transact("readonly", ({ bytes }) => resultOf(bytes.get(id)));

/** @type {(id: string, refusal: string | null) => Promise<void>} */
export async function setRefusal(id, refusal) {
  const each = held.get(id);
  if (each) each.photo.refusal = refusal;
  await write(({ photos }) => patch(photos, id, { refusal }));
}

/** @type {(id: string, fieldId: number) => Promise<void>} */
export async function acknowledge(id, fieldId) {
  await write(async ({ photos, bytes }) => {
    const photo = (await resultOf(photos.get(id))) ?? held.get(id)?.photo;
    held.delete(id);
    bytes.delete(id);
    if (photo?.isFrame) photos.delete(id);
    else if (photo) photos.put({ ...photo, fieldId, refusal: null }, id);
  });
}

/** @param {string} id */
export async function discardPhoto(id) {
  held.delete(id);
  await write(({ photos, bytes }) => {
    photos.delete(id);
    bytes.delete(id);
  });
}

/**
 * Forgets the slides that are done with or a day old, unless they have an unsent photo.
 * @param {(slide: Slide, photos: Photo[]) => boolean} isDone
 */
export const forgetSlides = (isDone) =>
  write(async ({ slides, photos }) => {
    const all = withHeld(await allPhotos(photos));
    for (const slide of await allSlides(slides)) {
      const own = all.filter((photo) => photo.slideId === slide.id);
      const stale = Date.now() - slide.startedAt > REMEMBER_MS;
      if (own.some(isUnsent) || !(stale || isDone(slide, own))) continue;
      own.forEach((photo) => photos.delete(photo.id));
      slides.delete(slide.id);
    }
  });
