import { Refusal, call, isUnfinished, sleep, submit } from "./api.js";
import { chart } from "./chart.js";
import { button } from "./controls.js";
import { h, quiet, show, table } from "./dom.js";
import { count, counted } from "./words.js";

const [plainRows, summaryRows, shownRows] = [50, 2500, 200];

/** @param {ReportRequest} request @returns {ReportRequest} */
function smallVersion(request) {
  return {
    ...request, limit: request.aggregates ? summaryRows : plainRows, format: "jsonl", compression: undefined, headers: "labels",
    name: undefined, metadata: { console: "preview" }, reuse_within: 60,
  };
}

/** Two columns with one label cannot be told apart in JSONL. @param {ReportRequest} request */
async function submitWithLabels(request) {
  try {
    return await submit(request);
  } catch (error) {
    if (error instanceof Refusal && error.problem.errors?.[0]?.location === "body.headers") return submit({ ...request, headers: "names" });
    throw error;
  }
}

/** @param {ReportRequest} request @param {Preview} preview */
function draw(request, { columns, rows, total_rows: total }) {
  if (total === 0) return [h("p", { class: "empty" }, "No rows match.")];
  if (rows.length === 0) return [h("p", { class: "empty" }, "The first row is too large to preview.")];
  const isWhole = rows.length === total && total !== request.limit;
  const shown = rows.slice(0, shownRows);
  const numeric = columns.map((_, i) => shown.every((row) => /^(-?[\d.]+(e[+-]\d+)?)?$/.test(row[i] ?? "")));
  const grid = table("The first rows", columns, shown, (i) => (numeric[i] ? "number" : undefined));
  grid.classList.add("preview");
  return [
    chart(request.group_by ?? [], columns, rows), grid,
    quiet(isWhole && shown.length === total ? `All ${counted(total, "row")}.` : `The first ${counted(shown.length, "row")}.`),
    !isWhole && request.group_by?.some((group) => group.by) && h("p", { class: "notice" }, `The chart has only the first ${count(rows.length)} rows.`),
  ];
}

/** @param {AbortSignal} signal */
export function previewPanel(signal) {
  const idle = h("p", { class: "empty" }, "Choose Preview to see the first rows before you create the file.");
  const body = h("div", { class: "stack" }, idle);
  const element = h("section", { class: "card stack" },
    h("div", {}, h("h2", {}, "Preview"), quiet("A preview is a small report, and counts towards your quota like any other.")), body);

  /** @param {ReportRequest} request */
  async function load(request) {
    let report = await submitWithLabels(smallVersion(request));
    const path = `reports/${report.id}`;
    show(body, h("progress", { "aria-label": "Making the preview" }), h("div", {}, button("Cancel", "small", () => call("POST", `${path}/cancel`))));
    element.scrollIntoView({ block: "nearest" });
    try {
      for (let pause = 0; isUnfinished(report); pause = 1000) {
        await sleep(pause);
        report = await call("GET", path, { signal, headers: { Prefer: "wait=25" } });
      }
      if (report.result) return void show(body, ...draw(report.request, await call("GET", `${path}/preview`, { signal })));
      show(body, report.error ? h("p", { class: "notice bad", role: "alert" }, report.error.message) : idle);
    } catch (error) {
      show(body, idle);
      throw error;
    }
  }
  return { element, load };
}
