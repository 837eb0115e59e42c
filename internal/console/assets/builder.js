import { asCurl, call, submit } from "./api.js";
import { contentPart } from "./content.js";
import { button, choices, field, select, showToCopy } from "./controls.js";
import { h, quiet, show } from "./dom.js";
import { Feedback } from "./feedback.js";
import { filtersPart } from "./filters.js";
import { previewPanel } from "./preview.js";
import { rangePart } from "./range.js";
import { reportList } from "./reports.js";
import { askForSchedule } from "./schedules.js";
import { titled } from "./words.js";

const recentReports = 5;

/** @returns {Part} */
function filePart() {
  const format = choices("Format", "format", [["xlsx", "Excel"], ["csv", "CSV"], ["jsonl", "JSONL"], ["parquet", "Parquet"]]);
  const name = h("input", { name: "name", "data-at": "name", placeholder: "The dataset and its dates", maxlength: 200 });
  const compression = select({ name: "compression", "data-at": "compression" }, [["none", "None"], ["gzip"], ["zstd"]]);
  const compressionField = field("Compression", compression);
  const adapt = () => (compressionField.hidden = !["csv", "jsonl"].includes(format.value()));
  format.element.addEventListener("change", adapt);
  adapt();
  return {
    element: h("div", { class: "stack" }, format.element, h("div", { class: "row fields" }, field("File name", name), compressionField)),
    read: () => ({
      format: format.value(), name: name.value.trim() || undefined,
      compression: compressionField.hidden || compression.value === "none" ? undefined : compression.value,
    }),
  };
}

/** The parts that start afresh with each dataset. @param {ReportType} type */
function datasetParts(type) {
  const range = rangePart(type);
  return { type, range, all: [range, contentPart(type), filtersPart(type)] };
}

/** @param {ReportType[]} types @param {ReportType} first */
function requestForm(types, first) {
  let parts = datasetParts(first);
  const [body, file] = [h("div", { class: "stack" }), filePart()];
  const draw = () => show(body, parts.type.description && quiet(parts.type.description), ...parts.all.map((part) => part.element));
  const dataset = select({ name: "type", "data-at": "type" }, types.map((type) => [type.name, titled(type.name)]));
  dataset.addEventListener("change", () => {
    parts = datasetParts(types[dataset.selectedIndex] ?? first);
    draw();
  });
  draw();
  return {
    element: h("form", { class: "card stack", novalidate: true, "aria-label": "New report" }, field("Dataset", dataset), body, file.element),
    parts: () => parts,
    /** @returns {ReportRequest} */
    read: () => Object.assign({ type: parts.type.name }, ...[...parts.all, file].map((part) => part.read())),
  };
}

/** @param {AbortSignal} signal */
export async function builderPage(signal) {
  /** @type {{report_types: ReportType[]}} */
  const { report_types: types } = await call("GET", "report-types", { signal });
  if (!types[0]) return h("p", { class: "card narrow empty" }, "No dataset is open to you.");
  const form = requestForm(types, types[0]);
  const [feedback, preview, recent] = [new Feedback(form.element), previewPanel(signal), await reportList(signal, recentReports)];

  feedback.suggest = ({ windows }) => windows && h("div", { class: "row" }, ...windows.map(({ from, to }) =>
    button(`${from} to ${to}`, "plain small", () => form.parts().range.choose(from, to))));
  feedback.buttons = [
    h("button", { class: "primary" }, "Create report"),
    button("Preview", "", () => feedback.run(() => preview.load(form.read()))),
  ];
  form.element.addEventListener("submit", (event) => {
    event.preventDefault();
    return feedback.run(async () => recent.add(await submit(form.read())));
  });
  form.element.append(feedback.element, h("div", { class: "row actions" }, ...feedback.buttons,
    button("Schedule…", "plain", () => askForSchedule(form.read(), form.parts().type)),
    button("Copy as curl", "plain", () => showToCopy("This request as curl", "Set SPILLWAY_KEY to your key, and run:", asCurl("reports", form.read())))));

  return h("div", { class: "stack" }, h("h1", {}, "New report"), h("div", { class: "columns" }, form.element, h("div", { class: "stack" },
    preview.element,
    h("section", { class: "card stack" }, h("div", { class: "row apart" }, h("h2", {}, "Recent reports"), h("a", { href: "#reports" }, "See all")), recent.element))));
}
