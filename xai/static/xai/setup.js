// What the server put in the page.

import { byId } from "../diagnosis/dom.js";

/** @type {{method: string, methods: string[], mostCells: number, text: Record<string, string>, url: string}} */
const setup = JSON.parse(byId("maps-setup").textContent);
export const { method, methods, mostCells, text, url } = setup;
