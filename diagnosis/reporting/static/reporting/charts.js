// The site report's charts. An undefined figure is a gap, never a zero.

import { colour, language } from "../diagnosis/charts/theme.js";
import { all } from "../diagnosis/dom.js";

const report = JSON.parse(document.getElementById("charts").textContent);

const format = (options) => new Intl.NumberFormat(language, { maximumFractionDigits: 1, ...options }).format;
const inUnit = (unit) => format({ style: "unit", unit });

const charts = {
  slides: { type: "bar", stacked: true, show: format() },
  positivity: { type: "line", show: inUnit("percent") },
  turnaround: { type: "line", show: inUnit(report.turnaroundUnit) },
  backlog: { type: "line", show: format() },
};

// Series differ in more than colour: bars from solid to pale, lines by dash and point.
const BAR_OPACITY = ["ff", "90", "30"];

function dataset(type, { colour: token, ...series }, place) {
  const ink = colour(token);
  if (type === "bar") {
    return { ...series, backgroundColor: ink + BAR_OPACITY[place], borderColor: ink, borderWidth: 1, maxBarThickness: 48, pointStyle: "rect" };
  }
  const second = place ? { borderDash: [5, 4], pointStyle: "rectRot" } : {};
  return { ...series, backgroundColor: ink, borderColor: ink, borderWidth: 2, pointRadius: 2.5, clip: 6, ...second };
}

for (const canvas of all("[data-chart]", HTMLCanvasElement)) {
  const { type, stacked, show } = charts[canvas.dataset.chart];
  const series = report[canvas.dataset.chart];
  new Chart(canvas, {
    type,
    data: { labels: report.labels, datasets: series.map((each, place) => dataset(type, each, place)) },
    options: {
      interaction: { mode: "index", intersect: false },
      scales: {
        x: { stacked, offset: true, grid: { display: false }, ticks: { maxRotation: 0, autoSkipPadding: 16 } },
        y: { stacked, beginAtZero: true, ticks: { precision: 0, maxTicksLimit: 6, callback: (value) => show(value) } },
      },
      plugins: {
        legend: { display: series.length > 1 },
        tooltip: {
          filter: ({ raw }) => raw !== null,
          callbacks: { label: ({ dataset, raw }) => `${dataset.label} · ${show(raw)}` },
        },
      },
    },
  });
}
