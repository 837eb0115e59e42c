import { offer, select, terms } from "./controls.js";
import { h } from "./dom.js";

/** @type {Record<string, string>} */
const operators = {
  eq: "is", neq: "is not", in: "is one of", not_in: "is none of", lt: "is less than", lte: "is at most", gt: "is more than", gte: "is at least",
  contains: "contains", not_contains: "does not contain", starts_with: "starts with", is_null: "has no value", not_null: "has a value", matches: "matches pattern",
};
/** @type {Record<string, string>} */
const timeOperators = { eq: "is on", neq: "is not on", lt: "is before", lte: "is on or before", gt: "is after", gte: "is on or after" };

/** @param {Column[]} columns */
export const columnOptions = (columns) => columns.map((column) => [column.name, column.label]);

/** @param {Column[]} columns */
function filterRow(columns) {
  const name = select({ "aria-label": "Column", onchange: adapt }, columnOptions(columns));
  const op = select({ "aria-label": "Condition", onchange: adapt }, []);
  const value = h("input", { "aria-label": "Value" });
  const truth = select({ "aria-label": "Value" }, [["true"], ["false"]]);
  const isList = () => op.value.endsWith("_in") || op.value === "in";
  function adapt() {
    const column = columns[name.selectedIndex];
    const isTime = column?.buckets !== undefined;
    const isBoolean = column?.type === "boolean";
    const offered = column?.operators.filter((o) => !isBoolean || !["in", "not_in"].includes(o)) ?? [];
    offer(op, offered.map((o) => [o, (isTime && timeOperators[o]) || operators[o] || o]));
    value.type = isTime && !isList() ? "date" : "text";
    value.placeholder = isList() ? "a, b, c" : "";
    value.hidden = isBoolean || op.value.endsWith("_null");
    truth.hidden = !isBoolean || op.value.endsWith("_null");
  }
  adapt();
  /** Numbers stay strings, which keep every digit. */
  function operand() {
    if (!truth.hidden) return truth.value === "true";
    if (value.hidden || value.value === "") return undefined;
    return isList() ? value.value.split(",").map((item) => item.trim()).filter(Boolean) : value.value.trim() || value.value;
  }
  return { controls: { field: name, op, value, truth }, read: () => ({ field: name.value, op: op.value, value: operand() }) };
}

/** @param {ReportType} type @returns {Part} */
export function filtersPart(type) {
  const columns = type.columns.filter((column) => column.operators.length > 0);
  const { element, read } = terms("Filters", "filters", "filter", () => filterRow(columns));
  element.hidden = columns.length === 0;
  return { element, read: () => (read().length > 0 ? { filters: read() } : {}) };
}
