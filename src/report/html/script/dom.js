// DOM helpers. Strings always become text nodes, so text from a model cannot inject markup.

/** @typedef {Node | string | null | false} Child */
/** @typedef {Record<string, string | number>} Attributes */
/** @typedef {{x: number, y: number}} Point */

/** @type {Page} */
const page = JSON.parse(getElement("data").textContent ?? "");

/** @param {string} id */
function getElement(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
function getInput(id) {
  return /** @type {HTMLInputElement} */ (getElement(id));
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Child[]} children
 */
function setChildren(element, children) {
  element.replaceChildren();
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @param {string} tag
 * @param {string} classes
 * @param {Child[]} children
 */
function createHtml(tag, classes, children = []) {
  const element = setChildren(document.createElement(tag), children);
  if (classes) element.className = classes;
  return element;
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function createSvg(tag, attributes, children = []) {
  const element = setChildren(document.createElementNS("http://www.w3.org/2000/svg", tag), children);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  return element;
}

/**
 * @param {string} classes
 * @param {string} text
 * @param {() => void} action
 */
function createButton(classes, text, action) {
  const element = createHtml("button", classes, [text]);
  element.addEventListener("click", action);
  return element;
}

/**
 * Sets the hue of `element` from the index after the `#` in `thread`.
 * @template {HTMLElement | SVGElement} E
 * @param {string} thread
 * @param {E} element
 */
function applyThreadColour(thread, element) {
  const hues = [255, 345, 155, 55, 300, 200, 115, 20];
  element.style.setProperty("--hue", String(hues[parseThreadIndex(thread) % hues.length] ?? 0));
  return element;
}

/** @param {string} thread */
function parseThreadIndex(thread) {
  return Number(thread.slice(thread.lastIndexOf("#") + 1));
}

/** @param {string} thread */
function createThreadLabel(thread) {
  return applyThreadColour(thread, createHtml("span", "thread", [thread]));
}

/**
 * @param {string} text
 * @param {number} maxLength
 */
function truncateText(text, maxLength) {
  const characters = [...text];
  return characters.length > maxLength ? `${characters.slice(0, maxLength - 1).join("")}…` : text;
}

/**
 * Converts the backquoted parts of `text` to `code` elements. Backquotes inside a string literal are kept.
 * @param {string} text
 */
function renderInlineCode(text) {
  const parts = text.split(/("(?:[^"\\\n]|\\.)*"|`[^`\n]+`)/);
  return parts.map((part, index) => (index % 2 === 1 && part.startsWith("`") ? createHtml("code", "", [part.slice(1, -1)]) : part));
}

/**
 * For an attribute or an option, which cannot hold elements.
 * @param {string} text
 */
function removeBackquotes(text) {
  return createHtml("span", "", renderInlineCode(text)).textContent ?? "";
}

/**
 * Runs `redraw`, and then focuses the button that has replaced the focused one.
 * @param {() => void} redraw
 */
function redrawKeepingFocus(redraw) {
  const focused = document.activeElement;
  const pane = focused?.closest(".scrollable");
  const findEqualButtons = () => [...(pane?.querySelectorAll("button") ?? [])].filter((button) => button.textContent === focused?.textContent);
  const index = findEqualButtons().findIndex((button) => button === focused);
  redraw();
  if (index >= 0 && pane instanceof HTMLElement) (findEqualButtons()[index] ?? pane).focus({ preventScroll: true });
}

/** @param {number} number */
function formatNumber(number) {
  return number.toLocaleString("en");
}

/**
 * The point at `parameter`, from 0 to 1, of a cubic Bézier curve.
 * @param {Point[]} curve
 * @param {number} parameter
 */
function getCurvePoint(curve, parameter) {
  const rest = 1 - parameter;
  const weights = [rest ** 3, 3 * rest ** 2 * parameter, 3 * rest * parameter ** 2, parameter ** 3];
  return curve.reduce((sum, { x, y }, index) => ({ x: sum.x + weights[index] * x, y: sum.y + weights[index] * y }), { x: 0, y: 0 });
}

/**
 * A cubic Bézier curve with an arrowhead at its end and `label` at its midpoint.
 * @param {string} classes
 * @param {Point[]} curve
 * @param {string} label
 */
function createArrow(classes, curve, label = "") {
  const [a, b, c, d] = curve;
  const angle = (Math.atan2(d.y - c.y, d.x - c.x) * 180) / Math.PI;
  return createSvg("g", { class: `arrow ${classes}` }, [
    createSvg("path", { d: `M${a.x} ${a.y}C${b.x} ${b.y} ${c.x} ${c.y} ${d.x} ${d.y}` }),
    createSvg("polygon", { points: "1,0 -8,4 -8,-4", transform: `translate(${d.x} ${d.y}) rotate(${angle})` }),
    label !== "" && createSvg("text", getCurvePoint(curve, 0.5), [label]),
  ]);
}

/**
 * Scrolls `pane`, and none of its ancestors, if `element` is outside its viewport.
 * @param {HTMLElement} pane
 * @param {Element | null | undefined} element
 */
function scrollToVisible(pane, element) {
  if (!element) return;
  const outer = pane.getBoundingClientRect();
  const inner = element.getBoundingClientRect();
  const margin = Math.max(0, (outer.height - inner.height) / 2);
  if (inner.top < outer.top || inner.bottom > outer.bottom - 8) pane.scrollTop += inner.top - outer.top - margin;
  if (inner.width < outer.width && (inner.left < outer.left || inner.right > outer.right)) {
    pane.scrollLeft += inner.left - outer.left - (outer.width - inner.width) / 2;
  }
}
