// One patient's parasitaemia over time.

import { colour, language } from "../diagnosis/charts/theme.js";

const HOUR = 3600e3;
const DAY = 24 * HOUR;

const canvas = document.getElementById("parasitaemia");
const text = canvas.dataset;
const points = JSON.parse(document.getElementById("points").textContent).map((point) => ({
  ...point,
  x: point.time,
  y: point.percent,
}));

const span = points.at(-1).x - points[0].x;
const margin = Math.max(span / 12, HOUR);
const [start, end] = [points[0].x - margin, points.at(-1).x + margin];
const urgent = Number(text.urgentPercent);
const levels = [urgent, ...points.flatMap((point) => point.interval ?? [point.y])];
const lowestDecade = Math.floor(Math.log10(Math.min(...levels) / 1.2));
const highestDecade = Math.min(2, Math.ceil(Math.log10(Math.max(...levels) * 1.2)));

// The day before the month, as on the rest of the page.
const locale = language === "en" ? "en-GB" : language;
const dateFormat = (parts) => new Intl.DateTimeFormat(locale, { timeZone: text.timeZone, ...parts });
const day = dateFormat({ day: "numeric", month: "short", year: span > 180 * DAY ? "numeric" : undefined });
const hour = dateFormat({ hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
const percent = new Intl.NumberFormat(language, { style: "percent", maximumSignificantDigits: 2 });

const ofKind = (kind) => points.filter((point) => point.kind === kind);
const hollow = { showLine: false, backgroundColor: colour("surface"), pointBorderWidth: 2, pointRadius: 7 };

const series = [
  {
    label: text.counted,
    data: ofKind("counted"),
    borderColor: colour("danger"),
    backgroundColor: colour("danger"),
    borderWidth: 2,
    pointRadius: 5,
    // No line across a slide on which none was seen, or from one illness to the next.
    segment: { borderColor: ({ p0, p1 }) => (isBroken(p0.parsed.x, p1.parsed.x) ? "transparent" : undefined) },
  },
  { label: text.preliminary, data: ofKind("preliminary"), ...hollow, borderColor: colour("warning"), pointStyle: "rectRot" },
  { label: text.limit, data: ofKind("limit"), ...hollow, borderColor: colour("success"), pointStyle: "triangle", rotation: 180 },
].filter(({ data }) => data.length);

const intervals = points
  .filter((point) => point.interval)
  .map(({ x, interval }) => ({
    data: interval.map((y) => ({ x, y })),
    borderColor: colour("muted"),
    borderWidth: 1.5,
    pointStyle: "line",
    pointRadius: 5,
  }));

const urgentLine = {
  label: `${text.urgent} ${percent.format(urgent / 100)}`,
  data: [start, end].map((x) => ({ x, y: urgent })),
  borderColor: colour("line-strong"),
  borderDash: [6, 4],
  borderWidth: 1.5,
  pointStyle: "line",
  pointRadius: 0,
};

function isBroken(from, to) {
  return to - from > 28 * DAY || ofKind("limit").some(({ x }) => from < x && x < to);
}

// A tick under each slide, leaving out those whose labels would collide.
function ticksAtSlides(axis) {
  const room = ((end - start) * 80) / axis.chart.width;
  axis.ticks = [];
  for (const { x } of points) {
    if (!axis.ticks.length || x - axis.ticks.at(-1).value >= room) axis.ticks.push({ value: x });
  }
}

function ticksAtDecades(axis) {
  axis.ticks = [];
  for (let decade = lowestDecade; decade <= highestDecade; decade++) axis.ticks.push({ value: 10 ** decade });
}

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
        ticks: { autoSkip: false, maxRotation: 0, callback: (x) => [day.format(x), hour.format(x)] },
      },
      y: {
        type: "logarithmic",
        min: 10 ** lowestDecade,
        max: 10 ** highestDecade,
        afterBuildTicks: ticksAtDecades,
        ticks: { callback: (y) => percent.format(y / 100) },
      },
    },
    plugins: {
      legend: { labels: { filter: ({ text: label }) => label } },
      tooltip: {
        displayColors: false,
        filter: ({ raw }) => raw.kind,
        callbacks: { title: ([item]) => item?.raw.title, label: ({ raw }) => raw.lines },
      },
    },
  },
});
