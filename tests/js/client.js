// Runs the review client without a browser, against a small stand-in for the reviews API.

import { register } from "node:module";

register("./static_files.js", import.meta.url);

const SETUP = { reading: 1, user: "me", outbox: "test", confirms: true, urls: { review: "/review/" } };
const words = new Proxy({}, { get: (_, name) => name });
let loads = 0;

function storage() {
  const methods = {
    getItem: (key) => made[key] ?? null,
    setItem: (key, value) => (made[key] = value),
    removeItem: (key) => delete made[key],
  };
  const made = Object.create(methods);
  return made;
}

/** A cell as the API gives it. With no `author` it is the model's. */
export function cell(id, name, { author = null, box = [0, 0, 40, 40], stage = "", source = author ? "reviewer" : "model" } = {}) {
  return { id, field_id: 1, name, stage, source, author, box, singly: false, how: "", model_name: "", group: "" };
}

/** One review with one field. It keeps versions and repeats as the real one does. */
export class Server {
  /** "down" loses each request, and "deaf" loses each answer. */
  state = "up";
  applied = [];

  constructor(values = {}) {
    const field = { id: 1, film: "thin", status: "done", verdict: null, reason: null };
    const answers = { species: [], stages: {}, manual_count: null, thick_count: null, comment: "" };
    this.review = { version: 0, revision: 0, finding: {}, cells: [], field_verdicts: [field], ...answers, ...values };
    Object.assign(globalThis, { localStorage: storage(), sessionStorage: storage(), fetch: this.#fetch });
  }

  /** Someone else saves a change. */
  change({ verdict, ...values }) {
    if (verdict !== undefined) Object.assign(this.review.field_verdicts[0], { verdict });
    Object.assign(this.review, values, { version: this.review.version + 1 });
  }

  #fetch = async (_url, { body }) => {
    if (this.state === "down") throw new TypeError("No connection");
    const [status, answer] = body ? this.#act(JSON.parse(body)) : [200, this.review];
    if (body && this.state === "deaf") throw new TypeError("No answer");
    return Response.json(answer, { status });
  };

  #act(action) {
    if (this.review.finished_at) return [409, { code: "finished" }];
    if (this.applied.some(({ id }) => id === action.id)) return [200, this.review];
    if (action.version !== this.review.version) return [409, { code: "stale" }];
    if (action.type === this.refuses) return [403, { code: "refused", detail: "No." }];
    this.applied.push(action);
    this.change(action.type === "comment" ? { comment: action.text } : "count" in action ? { [action.type]: action.count } : {});
    return [200, this.review];
  }
}

/** Load the page, which keeps only what the browser's storage has. Gives all the modules' exports. */
export async function openPage() {
  globalThis.addEventListener = () => {};
  globalThis.document = {
    documentElement: { lang: "en" },
    querySelector: () => ({ getAttribute: () => "" }),
    getElementById: () => ({ textContent: JSON.stringify({ ...SETUP, text: {} }) }),
  };
  loads += 1;
  const paths = ["setup", "api", "store", "merge", "outbox"].map((name) => `review/client/${name}.js`);
  const page = {};
  for (const path of [...paths, "results/eyepiece/counts.js"]) {
    Object.assign(page, await import(`../../diagnosis/static/${path}?${loads}`));
  }
  Object.setPrototypeOf(page.text, words);
  await page.reload();
  page.resume();
  await page.settle();
  return page;
}
