// Gives Chart.js the look and the language of the page.

const style = getComputedStyle(document.body);

export const language = document.documentElement.lang;
export const colour = (token) => style.getPropertyValue(`--${token}`).trim();

Object.assign(Chart.defaults, {
  animation: false,
  borderColor: colour("line"),
  color: colour("muted"),
  locale: language,
  maintainAspectRatio: false,
});
Chart.defaults.font.family = style.fontFamily;
// A click would hide a series, and leave a chart that looks complete but is not.
Object.assign(Chart.defaults.plugins.legend, { position: "bottom", onClick: null });
Object.assign(Chart.defaults.plugins.legend.labels, { usePointStyle: true, boxHeight: 8 });
