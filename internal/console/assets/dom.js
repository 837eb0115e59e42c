// Everything on a page is built here, from text nodes and attributes, so no string is ever read as markup.

/**
 * @template {Element} E
 * @param {E} element @param {Attributes} attributes @param {Child[]} children
 */
export function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  return show(element, ...children);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} [attributes] @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @template {Element} E
 * @param {E} element @param {Child[]} children
 */
export function show(element, ...children) {
  element.replaceChildren(...children.filter((child) => child !== false && child !== null && child !== undefined));
  return element;
}

/** @param {string} kind @param {string} text */
export const badge = (kind, text) => h("span", { class: `badge ${kind}` }, text);

/** @param {string} text */
export const quiet = (text) => h("p", { class: "quiet" }, text);

/** @param {string} name @param {Child[]} headers @param {Child[][]} rows @param {(column: number) => string | undefined} [classOf] */
export function table(name, headers, rows, classOf = () => undefined) {
  return h("div", { class: "scroll", tabindex: 0, role: "region", "aria-label": name }, h("table", {},
    h("thead", {}, h("tr", {}, ...headers.map((header, i) => h("th", { scope: "col", class: classOf(i) }, header)))),
    h("tbody", {}, ...rows.map((row) => h("tr", {}, ...row.map((cell, i) => h("td", { class: classOf(i) }, cell)))))));
}
