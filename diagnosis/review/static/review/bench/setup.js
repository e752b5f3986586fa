// What the server put in the page: addresses, limits and translated text.

/** @type {import("./types").Setup} */
export const setup = JSON.parse(document.getElementById("setup").textContent);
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
