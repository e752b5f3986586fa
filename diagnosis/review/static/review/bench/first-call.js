// Asks for the review at once, so that the server works while the browser loads the other scripts.

import { call } from "../../diagnosis/server.js";

export const firstCall = call(String(document.getElementById("first-call")?.dataset.url));
