// What is said beside a map.

/** @import { Explanation, Verdict } from "./types" */

import { element, fill } from "../diagnosis/dom.js";
import { whyWaiting } from "./asking.js";
import { text } from "./setup.js";

const decimal = new Intl.NumberFormat(document.documentElement.lang, {
  minimumFractionDigits: 2,
  maximumFractionDigits: 2,
});

/** @param {{p: number | null}} cell Not so one that a person added. */
export const wasSeenByModels = (cell) => cell.p !== null;

/** @type {(explanation?: Explanation) => Verdict} */
export function verdictOn(explanation) {
  if (!explanation) return { words: whyWaiting() };
  const { error, map } = explanation;
  if (error || !map) return { badge: text.failed, tone: "danger", words: error };
  const stability = fill(text.stability, { rho: decimal.format(map.stability) });
  const words = [...map.doubts.map((doubt) => doubt.text), stability].join(" ");
  return map.reliable ? { badge: text.steady, tone: "", words } : { ...UNRELIABLE, words };
}

export const UNRELIABLE = { badge: text.unreliable, tone: "warning" };

/**
 * Leaves an equal verdict alone, so that a screen reader does not say it again.
 * @type {(target: HTMLElement, verdict: Verdict) => void}
 */
export function show(target, { badge = "", tone = "", words = "" }) {
  if (target.textContent === `${badge} ${words}`) return;
  const mark = element("span", { className: `badge ${tone}`, hidden: !badge }, badge);
  target.replaceChildren(mark, " ", words);
}
