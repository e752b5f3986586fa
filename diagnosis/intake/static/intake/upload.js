// Sends each photo in a request of its own, so that one bad file stops no other.

import { byId, fill, flagItem, setText } from "../diagnosis/dom.js";
import { call, isSignedOut } from "../diagnosis/server.js";

const AT_ONCE = 2;
const SECONDS_A_PHOTO = 600;
const POLL_MS = 1000;
const TONES = { done: "success", failed: "danger", refused: "danger", lost: "danger" };

const form = byId("upload", HTMLFormElement);
const [patient, slide, chooser] = ["id_patient", "id_slide", "photos"].map((id) => byId(id, HTMLInputElement));
const film = byId("id_film", HTMLSelectElement);
const text = JSON.parse(byId("text").textContent);
const photos = [];

form.addEventListener("submit", (event) => {
  if (event.submitter !== byId("send")) return;
  event.preventDefault();
  const codes = { patient: patient.value, slide: slide.value, film: film.value };
  const batch = copyOf("batch");
  batch.querySelector("h2").textContent = fill(text.batch, codes);
  byId("batches").prepend(batch);
  for (const file of chooser.files) addPhoto(file, codes, batch);
  // Codes left in the form would file the next patient's photos under this one.
  for (const input of [patient, slide, film, chooser]) input.value = "";
  batch.querySelector("h2").focus();
  sendMore();
});

addEventListener("beforeunload", (event) => {
  if (having("waiting", "sending", "lost").length) event.preventDefault();
});

addEventListener("online", () => having("lost").forEach(tryAgain));

watch();

function copyOf(template) {
  return document.importNode(byId(template, HTMLTemplateElement).content.firstElementChild, true);
}

function having(...statuses) {
  return photos.filter((photo) => statuses.includes(photo.status));
}

function addPhoto(file, codes, batch) {
  const row = copyOf("file");
  const photo = { file, codes, batch, row };
  row.querySelector("[data-part=name]").textContent = file.name;
  row.querySelector("button").addEventListener("click", () => tryAgain(photo));
  batch.querySelector(".files").append(row);
  photos.push(photo);
  if (file.size > Number(form.dataset.maxBytes)) fail(photo, "refused", text.too_large);
  else update(photo, { status: "waiting", label: text.waiting });
}

function sendMore() {
  having("waiting")
    .slice(0, AT_ONCE - having("sending").length)
    .forEach(send);
}

async function send(photo) {
  update(photo, { status: "sending", label: text.sending, detail: "" });
  const data = new FormData();
  data.set("patient", photo.codes.patient);
  data.set("slide", photo.codes.slide);
  data.set("film", photo.codes.film);
  data.set("image", photo.file);
  const answer = await call(form.dataset.send, data, SECONDS_A_PHOTO);
  if (answer.ok) update(photo, answer.body);
  else if (isSignedOut(answer)) fail(photo, "lost", text.signed_out);
  else if (answer.status && answer.body.detail) fail(photo, "refused", answer.body.detail);
  else fail(photo, "lost", text.lost);
  sendMore();
}

async function tryAgain(photo) {
  if (photo.status === "lost") {
    update(photo, { status: "waiting", label: text.waiting, detail: "" });
    sendMore();
  } else {
    await call(photo.retry_url, {});
    await refresh([photo]);
  }
}

async function watch() {
  const unfinished = having("queued", "running").slice(0, 100);
  if (unfinished.length) await refresh(unfinished);
  setTimeout(watch, POLL_MS);
}

async function refresh(watched) {
  const query = new URLSearchParams(watched.map((photo) => ["id", photo.id]));
  const answer = await call(`${form.dataset.progress}?${query}`);
  byId("request-failed").hidden = answer.ok;
  for (const field of answer.body.fields ?? []) {
    for (const photo of watched) if (photo.id === field.id) update(photo, field);
  }
}

function fail(photo, status, detail) {
  update(photo, { status, label: text.refused, detail });
}

function update(photo, changes) {
  Object.assign(photo, changes);
  const { row, status, flags = [] } = photo;
  const badge = row.querySelector(".cluster > .badge");
  badge.textContent = photo.label;
  badge.className = `badge ${flags.length ? "warning" : (TONES[status] ?? "")}`;
  row.querySelector("[data-part=detail]").textContent = photo.repeat ?? photo.detail ?? "";
  row.querySelector(".flags").replaceChildren(...flags.map((flag) => flagItem(flag)));
  row.querySelector("button").hidden = status !== "lost" && status !== "failed";
  if (photo.preview_url) {
    Object.assign(row.querySelector("img"), { src: photo.preview_url, hidden: false });
  }
  summarise(photo.batch);
}

function summarise(batch) {
  const own = photos.filter((photo) => photo.batch === batch);
  const done = own.filter((photo) => photo.status === "done").length;
  const stopped = own.filter((photo) => TONES[photo.status] === "danger").length;
  const trouble = stopped + own.filter((photo) => photo.flags?.length).length;
  const summary = fill(text.summary, { done, total: own.length, trouble });
  setText(batch.querySelector("[data-part=summary]"), summary);
  Object.assign(batch.querySelector("progress"), { max: own.length, value: done + stopped });
  const filed = own.find((p) => p.slide_url && !p.repeat) ?? own.find((p) => p.slide_url);
  if (filed) {
    Object.assign(batch.querySelector("[data-part=slide]"), { href: filed.slide_url, hidden: false });
  }
}
