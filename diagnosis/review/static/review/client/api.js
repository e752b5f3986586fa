// The calls to the REST API.

/** @import { Action, Field, Trouble } from "./types" */

import { call, isSignedOut, request } from "../../diagnosis/server.js";
import { text, urls } from "./setup.js";
import { loadCells, loadReview } from "./store.js";

/** @type {Map<number, Promise<boolean>>} */
const fetchedFields = new Map();

/** Fetch the whole review into the store, or take it from a call that is under way. */
export async function reload(calling = call(urls.review)) {
  const answer = await calling;
  if (answer.ok) {
    fetchedFields.clear();
    loadReview(answer.body);
  }
  return answer;
}

/**
 * Fetch every cell of a field, once, and say whether they are there.
 * A review itself lists only the gallery's cells and the labelled ones.
 * @param {Field} field
 */
export function loadField(field) {
  let loading = fetchedFields.get(field.id);
  if (!loading) {
    loading = call(`${urls.review}cells/?field_id=${field.id}`).then((answer) => {
      if (answer.ok) loadCells(answer.body);
      else setTimeout(() => fetchedFields.delete(field.id), 2000);
      return answer.ok;
    });
    fetchedFields.set(field.id, loading);
  }
  return loading;
}

/** @param {Action} action */
export function send(action) {
  const headers = { Prefer: "return=minimal" };
  return request("POST", `${urls.review}actions/`, { data: action, headers });
}

/**
 * What a failed call means for saving. Null if the server refused it for good.
 * @param {import("../../diagnosis/server.js").Answer} answer
 * @returns {Trouble | null}
 */
export function troubleOf(answer) {
  const { status, body } = answer;
  if (isSignedOut(answer)) return { kind: "signedOut", message: text.signedOut };
  if (body.code === "leased") return { kind: "leased", message: body.detail };
  if (body.code === "finished" || status === 404) return { kind: "closed", message: text.closed };
  const isRefusal = body.code && [400, 403, 409].includes(status);
  return isRefusal ? null : { kind: "offline", message: text.offline };
}

/** A random id. `crypto.randomUUID` is missing on plain HTTP. */
export function randomId() {
  return [...crypto.getRandomValues(new Uint32Array(3))].map((n) => n.toString(36)).join("");
}
