// What the server put in the page: addresses, limits and translated text.

import { byId } from "../../diagnosis/dom.js";

/** @type {import("./types").Setup} */
export const setup = JSON.parse(byId("review-setup").textContent);
export const { confirms, limits, names, text, urls } = setup;
export const isFieldCheck = setup.kind === "field_check";

/**
 * An address whose template has the id 0 in its last number.
 * @param {string} name
 * @param {number} id
 */
export function urlOf(name, id) {
  return urls[name].replace(/\/0\/(?!.*\/0\/)/, `/${id}/`);
}
