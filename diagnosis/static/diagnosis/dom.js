// Finding elements, and building them from text, which so never becomes markup.

/**
 * @template {HTMLElement} [T=HTMLElement]
 * @param {string} id
 * @param {new () => T} [kind] The class that it must have, such as HTMLDialogElement.
 * @returns {T} Null if the page has none.
 */
export function byId(id, kind) {
  return checked(document.getElementById(id), kind);
}

/**
 * @template {HTMLElement} [T=HTMLElement]
 * @param {string} selector
 * @param {new () => T} [kind]
 * @param {ParentNode} [root]
 * @returns {T[]}
 */
export function all(selector, kind, root = document) {
  return [...root.querySelectorAll(selector)].map((each) => checked(each, kind));
}

/**
 * The nearest element at or above an event's target that matches, or null.
 * @param {Event} event
 * @param {string} selector
 * @returns {HTMLElement | null}
 */
export function closestTo(event, selector) {
  return event.target instanceof Element ? event.target.closest(selector) : null;
}

/** @type {(found: any, kind?: Function) => any} */
function checked(found, kind) {
  if (found && kind && !(found instanceof kind)) throw new TypeError(`Not an ${kind.name}`);
  return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} [properties]
 * @param {...(Node | string)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** @type {(canvas: HTMLCanvasElement, settings?: CanvasRenderingContext2DSettings) => CanvasRenderingContext2D} */
export const contextOf = (canvas, settings) => /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d", settings));

/**
 * Leaves equal text alone, so that a screen reader does not say it again.
 * @type {(target: Element | null, text: string) => void}
 */
export function setText(target, text) {
  if (target && target.textContent !== text) target.textContent = text;
}

/** @type {(template: string, values: Record<string, any>) => string} */
export function fill(template, values) {
  return template.replace(/%\((\w+)\)s/g, (_, name) => values[name]);
}

/** @param {{name: string, advice: string}} flag */
export function flagItem({ name, advice }, tone = "warning") {
  return element("li", {}, element("span", { className: `badge ${tone}` }, name), " ", advice);
}
