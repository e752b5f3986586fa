// From which score a suspect is more likely a parasite than not, on this slide.

const CUTS = [0.6, 0.5, 0.7, 0.4, 0.8, 0.3, 0.9, 0, 0.97, Infinity];
// What a step down that list must gain, so that a few answers do not swing the guess.
const STEP_COST = 0.3;

/**
 * The cut that would have been wrong least often on the cells judged so far.
 * @param {{score: number, isParasite: boolean}[]} judged
 */
export function bestCut(judged) {
  const costs = CUTS.map(
    (cut, place) => place * STEP_COST + judged.filter(({ score, isParasite }) => score >= cut !== isParasite).length,
  );
  return CUTS[costs.indexOf(Math.min(...costs))];
}
