// One patient's parasites per µL over time, on a logarithmic axis with a row of its own for zero.

import { colour, language } from "../diagnosis/charts/theme.js";

/**
 * @typedef {object} Point
 * @property {string} kind
 * @property {number} time
 * @property {number | null} per_ul Null where parasites were seen but not counted.
 * @property {number[] | null} [interval]
 * @property {number | null} day Since the illness's first smear.
 * @property {boolean} late Still positive on day 3 or later.
 */

const HOUR = 3600e3;
const DAY = 24 * HOUR;

const canvas = /** @type {HTMLCanvasElement} */ (document.getElementById("density"));
const text = /** @type {Record<string, string>} */ (canvas.dataset);
/** @type {Point[]} */
const given = JSON.parse(document.getElementById("points")?.textContent ?? "");

const urgent = Number(text.urgentPerUl);
const levels = [100, urgent, ...given.flatMap((point) => [point.per_ul ?? 0, ...(point.interval ?? [])])].filter(Boolean);
const lowestDecade = Math.floor(Math.log10(Math.min(...levels)));
const highestDecade = Math.ceil(Math.log10(Math.max(...levels) * 1.2));
const zero = 10 ** (lowestDecade - 1);
const uncounted = given.some((point) => point.per_ul === null) ? 10 ** (highestDecade + 0.6) : 0;
const points = given.map((point) => ({ ...point, x: point.time, y: point.per_ul === null ? uncounted : point.per_ul || zero }));

const [first, last] = [points[0].x, points[points.length - 1].x];
const margin = Math.max((last - first) / 12, HOUR);
const [start, end] = [first - margin, last + margin];

// The day before the month, as on the rest of the page.
const locale = language === "en" ? "en-GB" : language;
/** @param {Intl.DateTimeFormatOptions} parts */
const dateFormat = (parts) => new Intl.DateTimeFormat(locale, { timeZone: text.timeZone, ...parts });
const date = dateFormat({ day: "numeric", month: "short", year: last - first > 180 * DAY ? "numeric" : undefined });
const hour = dateFormat({ hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
const number = new Intl.NumberFormat(language);

/** @param {string} kind */
const ofKind = (kind) => points.filter((point) => point.kind === kind);

/** @type {(kind: string, tone: string, pointStyle: string) => any} */
const marks = (kind, tone, pointStyle) => ({
  label: text[kind],
  data: ofKind(kind),
  showLine: false,
  backgroundColor: colour(kind === "clear" ? tone : "surface"),
  borderColor: colour(tone),
  pointBorderWidth: 2,
  pointRadius: 7,
  pointStyle,
});

const series = [
  {
    label: text.counted,
    data: ofKind("counted"),
    borderColor: colour("danger"),
    backgroundColor: colour("danger"),
    borderWidth: 2,
    pointRadius: 5,
    segment: { borderColor: (/** @type {any} */ { p0, p1 }) => (isBroken(p0.raw, p1.raw) ? "transparent" : undefined) },
  },
  marks("preliminary", "warning", "rectRot"),
  marks("uncounted", "danger", "triangle"),
  marks("gametocytes", "warning", "rect"),
  marks("clear", "success", "circle"),
  { ...marks("limit", "muted", "triangle"), rotation: 180 },
  {
    ...marks("late", "danger", "circle"),
    data: points.filter(({ late }) => late).map(({ x, y }) => ({ x, y })),
    backgroundColor: "transparent",
    pointRadius: 12,
  },
].filter(({ data }) => data.length);

const intervals = points.map(({ x, interval }) => ({
  data: (interval ?? []).map((y) => ({ x, y: y || zero })),
  borderColor: colour("muted"),
  borderWidth: 1.5,
  pointStyle: "line",
  pointRadius: 5,
}));

const urgentLine = {
  label: `${text.urgent} ${number.format(urgent)}`,
  data: [start, end].map((x) => ({ x, y: urgent })),
  borderColor: colour("line-strong"),
  borderDash: [6, 4],
  borderWidth: 1.5,
  pointStyle: "line",
  pointRadius: 0,
};

/**
 * No line is drawn across a slide with no count, or from one illness to the next.
 * @type {(from: Point, to: Point) => boolean}
 */
function isBroken(from, to) {
  const between = points.filter(({ x, kind }) => from.time < x && x < to.time && kind !== "preliminary");
  return between.length > 0 || (to.day === 0 && to.time - from.time > DAY);
}

/**
 * Puts a tick under each slide, leaving out those whose labels would collide.
 * @param {any} axis
 */
function ticksAtSlides(axis) {
  const room = ((end - start) * 70) / axis.chart.width;
  axis.ticks = [];
  for (const { x } of points) {
    if (!axis.ticks.length || x - axis.ticks.at(-1).value >= room) axis.ticks.push({ value: x });
  }
}

/** @param {number} time */
function timeLabel(time) {
  const day = points.find(({ x }) => x === time)?.day ?? null;
  return [date.format(time), hour.format(time), ...(day === null ? [] : [`${text.day} ${day}`])];
}

/** @param {any} axis */
function ticksAtDecades(axis) {
  axis.ticks = [{ value: zero }];
  for (let decade = lowestDecade; decade <= highestDecade; decade++) axis.ticks.push({ value: 10 ** decade });
  if (uncounted) axis.ticks.push({ value: uncounted });
}

/** @param {number} y */
const densityLabel = (y) => (y === uncounted ? "?" : number.format(y === zero ? 0 : y));

new Chart(canvas, {
  type: "line",
  data: { datasets: [...series, ...intervals, urgentLine] },
  options: {
    interaction: { mode: "point" },
    elements: { point: { hitRadius: 12, hoverRadius: 7 } },
    scales: {
      x: {
        type: "linear",
        min: start,
        max: end,
        afterBuildTicks: ticksAtSlides,
        ticks: { autoSkip: false, maxRotation: 0, callback: timeLabel },
      },
      y: {
        type: "logarithmic",
        min: zero / 2,
        max: 2 * uncounted || 10 ** highestDecade,
        afterBuildTicks: ticksAtDecades,
        ticks: { autoSkip: false, callback: densityLabel },
      },
    },
    plugins: {
      legend: { labels: { filter: (/** @type {any} */ item) => item.text } },
      tooltip: {
        displayColors: false,
        filter: (/** @type {any} */ item) => item.raw.kind,
        callbacks: {
          title: (/** @type {any[]} */ [item]) => item?.raw.title,
          label: (/** @type {any} */ item) => item.raw.lines,
        },
      },
    },
  },
});
