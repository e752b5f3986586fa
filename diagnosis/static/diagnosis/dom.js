// Building elements from text, which so never becomes markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Leaves equal text alone, so that a screen reader does not say it again.
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

export function fill(template, values) {
  return template.replace(/%\((\w+)\)s/g, (_, name) => values[name]);
}

export function flagItem({ name, advice }, tone = "warning") {
  return element("li", {}, element("span", { className: `badge ${tone}` }, name), " ", advice);
}
