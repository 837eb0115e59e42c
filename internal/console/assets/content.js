// What the file holds: chosen columns of each row, or a summary.

import { button, choices, group, offer, select, terms } from "./controls.js";
import { h } from "./dom.js";
import { columnOptions } from "./filters.js";

const functions = [["count", "Count of"], ["sum", "Sum of"], ["avg", "Average"], ["min", "Lowest"], ["max", "Highest"], ["count_distinct", "Distinct"]];

/** @param {ReportType} type @returns {Part} */
function columnsPart(type) {
  const boxes = type.columns.map((column) => h("input", { type: "checkbox", name: "columns", value: column.name, checked: true }));
  /** @param {string} text @param {boolean} checked */
  const setAll = (text, checked) => button(text, "plain small", () => boxes.forEach((box) => (box.checked = checked)));
  return {
    element: group("Columns", { "data-at": "columns" },
      h("div", { class: "checks" }, ...boxes.map((box, i) => h("label", {}, box, type.columns[i]?.label))),
      h("div", { class: "row" }, setAll("Select all", true), setAll("Select none", false))),
    read: () => (boxes.every((box) => box.checked) ? {} : { columns: boxes.filter((box) => box.checked).map((box) => box.value) }),
  };
}

/** @param {Column[]} columns @param {string} [first] */
function groupRow(columns, first) {
  const field = select({ "aria-label": "Column", onchange: adapt }, columnOptions(columns), first);
  const by = select({ "aria-label": "Period" }, []);
  function adapt() {
    const buckets = columns[field.selectedIndex]?.buckets ?? [];
    offer(by, buckets.map((bucket) => [bucket, `by ${bucket}`]), by.value || "day").hidden = buckets.length === 0;
  }
  adapt();
  return { controls: { field, by }, read: () => ({ field: field.value, by: by.value || undefined }) };
}

/** @param {Column[]} columns @param {Aggregate[]} others */
function aggregateRow(columns, others) {
  /** @param {string} name */
  const columnsFor = (name) => columns.filter((column) => column.aggregates.includes(name));
  const offered = functions.filter(([name = ""]) => columnsFor(name).length > 0);
  const fn = select({ "aria-label": "Function", onchange: adapt }, offered, offered.find(([name]) => others.every((other) => other.fn !== name))?.[0]);
  const field = select({ "aria-label": "Column" }, []);
  function adapt() {
    const allowed = columnsFor(fn.value);
    const likeliest = fn.value === "count" ? "" : field.value || allowed.find((column) => column.type === "decimal")?.name;
    offer(field, [...(fn.value === "count" ? [["", "rows"]] : []), ...columnOptions(allowed)], likeliest);
  }
  adapt();
  return { controls: { fn, field }, read: () => ({ fn: fn.value, field: field.value || undefined }) };
}

/** @param {ReportType} type @returns {Part} */
function summaryPart(type) {
  const groupable = type.columns.filter((column) => column.aggregates.includes("count_distinct"));
  const likeliest = [...type.time_fields.slice(0, 1), ...groupable.filter((column) => column.type === "text").map((column) => column.name)];
  const groups = terms("Group by", "group_by", "group", (/** @type {Group[]} */ others) =>
    groupRow(groupable, likeliest.find((name) => others.every((other) => other.field !== name))));
  const aggregates = terms("Values", "aggregates", "value", (/** @type {Aggregate[]} */ others) => aggregateRow(type.columns, others));
  if (type.time_fields.length > 0) groups.add();
  aggregates.add();
  return {
    element: h("div", { class: "stack", hidden: true }, groups.element, aggregates.element),
    read() {
      const [group_by, values] = [groups.read(), aggregates.read()];
      return { group_by, aggregates: group_by.length + values.length > 0 ? values : [{ fn: "count" }] };
    },
  };
}

/** @param {ReportType} type @returns {Part} */
export function contentPart(type) {
  const kind = choices("Contents", "contents", [["rows", "Every row"], ["summary", "A summary"]]);
  const [rows, summary] = [columnsPart(type), summaryPart(type)];
  kind.element.addEventListener("change", () => {
    rows.element.hidden = kind.value() !== "rows";
    summary.element.hidden = !rows.element.hidden;
  });
  return {
    element: h("div", { class: "stack" }, kind.element, rows.element, summary.element),
    read: () => (rows.element.hidden ? summary : rows).read(),
  };
}
