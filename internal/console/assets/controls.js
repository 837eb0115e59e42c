import { h, show } from "./dom.js";

let lastID = 0;
export const newID = () => `id-${++lastID}`;

/** @param {string} text @param {string} kind @param {(event: Event) => unknown} onclick @param {Attributes} [more] */
export const button = (text, kind, onclick, more = {}) => h("button", { type: "button", class: kind, onclick, ...more }, text);

/** @param {string} label @param {HTMLElement} control */
export function field(label, control) {
  control.id ||= newID();
  return h("div", { class: "field" }, h("label", { for: control.id }, label), control);
}

/** @param {string} legend @param {Attributes} attributes @param {Child[]} children */
export const group = (legend, attributes, ...children) =>
  h("fieldset", attributes, h("legend", {}, legend), h("div", { class: "stack tight" }, ...children));

/**
 * Keeps the choice if it is still among the options.
 * @param {HTMLSelectElement} menu @param {string[][]} options each a value and its text
 */
export function offer(menu, options, chosen = menu.value) {
  return show(menu, ...options.map(([value, text]) => h("option", { value, selected: value === chosen }, text ?? value)));
}

/** @param {Attributes} attributes @param {string[][]} options @param {string} [chosen] */
export const select = (attributes, options, chosen) => offer(h("select", attributes), options, chosen);

/** @param {string} legend @param {string} name @param {string[][]} options the first is chosen */
export function choices(legend, name, options) {
  const inputs = options.map(([value], i) => h("input", { type: "radio", name, value, checked: i === 0 }));
  const labels = inputs.map((input, i) => h("label", {}, input, options[i]?.[1]));
  return {
    element: group(legend, { "data-at": name }, h("div", { class: "choices" }, ...labels)),
    value: () => inputs.find((input) => input.checked)?.value ?? "",
  };
}

/**
 * A list of rows that can be added and removed, such as filters. Reading it numbers the rows, for faults to find them.
 * @template Term
 * @param {string} legend @param {string} name @param {string} noun
 * @param {(others: Term[]) => {controls: Record<string, HTMLElement>, read(): Term}} create
 */
export function terms(legend, name, noun, create) {
  /** @type {Set<ReturnType<typeof create> & {row: HTMLElement}>} */
  const all = new Set();
  const rows = h("div", { class: "stack tight" });
  const adder = button(`+ Add ${noun}`, "plain small", () => add().querySelector("select")?.focus());
  function add() {
    const term = { ...create([...all].map((other) => other.read())), row: h("div", { class: "row term" }) };
    const remove = button("×", "plain", () => {
      all.delete(term);
      term.row.remove();
      adder.focus();
    }, { "aria-label": `Remove this ${noun}` });
    all.add(term);
    rows.append(show(term.row, ...Object.values(term.controls), remove));
    return term.row;
  }
  const read = () => [...all].map((term, i) => {
    for (const [key, control] of Object.entries(term.controls)) control.dataset.at = `${name}[${i}].${key}`;
    return term.read();
  });
  return { element: group(legend, { "data-at": name }, rows, h("div", {}, adder)), add, read };
}

/** @param {string} title @param {(close: () => void) => Child[]} content */
export function dialog(title, content) {
  const id = newID();
  const element = h("dialog", { class: "card", "aria-labelledby": id });
  element.addEventListener("close", () => element.remove());
  document.body.append(show(element, h("div", { class: "stack" }, h("h2", { id }, title), ...content(() => element.close()))));
  element.showModal();
}

/** @param {string} question @param {string} consequence @param {() => unknown} remove */
export function confirmDeletion(question, consequence, remove) {
  dialog(question, (close) => [h("p", {}, consequence), h("div", { class: "row" },
    button("Delete", "primary", () => {
      close();
      remove();
    }),
    button("Keep", "", close, { autofocus: true }))]);
}

/** @param {string} title @param {string} note @param {string} text */
export function showToCopy(title, note, text) {
  const shown = h("pre", {}, text);
  const outcome = h("span", { class: "quiet", role: "status" });
  async function copy() {
    try {
      await navigator.clipboard.writeText(text);
      outcome.textContent = "Copied.";
    } catch { // there is no clipboard over plain HTTP
      getSelection()?.selectAllChildren(shown);
      outcome.textContent = "It is selected, for you to copy.";
    }
  }
  dialog(title, (close) => [h("p", {}, note), shown, h("div", { class: "row" }, button("Copy", "primary", copy), button("Close", "", close), outcome)]);
}
