// What the phone keeps, in IndexedDB, which needs no secure context.
//
//   device  "pairing": the token and its owner
//   slides  { id, owner, person, patient, slide, startedAt, state, about, fields, askedAbout }
//   photos  { id, slideId, number, fieldId, refusal }
//   bytes   a photo's file, under its id, until the server has acknowledged it

const STORES = ["device", "slides", "photos", "bytes"];
const REMEMBER_MS = 24 * 3600 * 1000;

let opened;

function database() {
  opened ??= new Promise((resolve, reject) => {
    const request = indexedDB.open("smearlab-capture", 1);
    request.onupgradeneeded = () => STORES.forEach((name) => request.result.createObjectStore(name));
    request.onerror = () => reject(request.error);
    request.onsuccess = () => {
      // Phones close the connection of a page that waits behind the camera.
      request.result.onclose = () => (opened = undefined);
      resolve(request.result);
    };
  });
  return opened;
}

const answer = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

// Resolves once all of `work` is on disk.
async function transact(mode, work) {
  const transaction = (await database()).transaction(STORES, mode, { durability: "strict" });
  const committed = new Promise((resolve, reject) => {
    transaction.oncomplete = resolve;
    transaction.onabort = () => reject(transaction.error);
  });
  const stores = Object.fromEntries(STORES.map((name) => [name, transaction.objectStore(name)]));
  const [result] = await Promise.all([work(stores), committed]);
  return result;
}

const write = (work) => transact("readwrite", work);

async function amend(store, id, changes) {
  const row = await answer(store.get(id));
  if (row) store.put({ ...row, ...changes }, id);
}

// crypto.randomUUID does not exist over plain HTTP.
function newId() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

export const isUnsent = (photo) => !photo.fieldId;

export const everything = () =>
  transact("readonly", async ({ device, slides, photos }) => ({
    pairing: await answer(device.get("pairing")),
    slides: (await answer(slides.getAll())).sort((a, b) => a.startedAt - b.startedAt),
    photos: (await answer(photos.getAll())).sort((a, b) => a.number - b.number),
  }));

export const setPairing = (pairing) => write(({ device }) => device.put(pairing, "pairing"));

// Another tab may have paired the phone anew since `token` was read.
export const endPairing = (token) =>
  write(async ({ device }) => {
    if ((await answer(device.get("pairing")))?.token === token) device.delete("pairing");
  });

function newSlide({ owner, person }, codes) {
  return { id: newId(), owner, person, ...codes, startedAt: Date.now(), state: "unchecked" };
}

export async function addSlide(pairing, codes) {
  const slide = newSlide(pairing, codes);
  await write(({ slides }) => slides.put(slide, slide.id));
  return slide.id;
}

export const updateSlide = (id, changes) => write(({ slides }) => amend(slides, id, changes));

// Photos that the server already has stay with the codes that they were sent under.
export const correctSlide = ({ id, ...earlier }, codes) =>
  write(async ({ slides, photos }) => {
    const slide = newSlide(earlier, codes);
    slides.put(slide, slide.id);
    const own = (await answer(photos.getAll())).filter((photo) => photo.slideId === id);
    for (const photo of own.filter(isUnsent)) {
      photos.put({ ...photo, slideId: slide.id, refusal: null }, photo.id);
    }
    if (own.every(isUnsent)) slides.delete(id);
    return slide.id;
  });

export async function addPhoto(slide, file) {
  // A copy, since the camera's own file may be gone after a reload.
  const content = await file.arrayBuffer();
  await write(async ({ slides, photos, bytes }) => {
    // Another tab may have forgotten the slide while the camera was open.
    if (!(await answer(slides.get(slide.id)))) slides.put({ ...slide, state: "unchecked" }, slide.id);
    const own = (await answer(photos.getAll())).filter((photo) => photo.slideId === slide.id);
    const number = 1 + Math.max(0, ...own.map((photo) => photo.number));
    const photo = { id: newId(), slideId: slide.id, number };
    photos.put(photo, photo.id);
    bytes.put(content, photo.id);
  });
}

export const bytesOf = (id) => transact("readonly", ({ bytes }) => answer(bytes.get(id)));

export const setRefusal = (id, refusal) => write(({ photos }) => amend(photos, id, { refusal }));

export const acknowledge = (id, fieldId) =>
  write(async ({ photos, bytes }) => {
    await amend(photos, id, { fieldId, refusal: null });
    bytes.delete(id);
  });

export const discardPhoto = (id) =>
  write(({ photos, bytes }) => {
    photos.delete(id);
    bytes.delete(id);
  });

// Codes stay on the phone no longer than they are of use. A slide with an unsent photo stays.
export const forgetSlides = (isDone) =>
  write(async ({ slides, photos }) => {
    const all = await answer(photos.getAll());
    for (const slide of await answer(slides.getAll())) {
      const own = all.filter((photo) => photo.slideId === slide.id);
      const stale = Date.now() - slide.startedAt > REMEMBER_MS;
      if (own.some(isUnsent) || !(stale || isDone(slide, own))) continue;
      own.forEach((photo) => photos.delete(photo.id));
      slides.delete(slide.id);
    }
  });
