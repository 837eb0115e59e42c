import { select } from "./controls.js";
import { fill, h, quiet, show } from "./dom.js";

const [height, left, right, top, bottom] = [220, 52, 12, 10, 24];
const mostSeries = 6;
/** @type {Record<string, number>} */
const bucketHours = { hour: 1, day: 24, week: 168, month: 730 };

/** @typedef {{time: number, label: string, value: number, text: string}} Point */

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
const svg = (tag, attributes, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Round values that span the data and zero. @param {number[]} values */
function ticksFor(values) {
  const [least, most] = [Math.min(0, ...values), Math.max(0, ...values)];
  const rough = (most - least || 1) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const first = Math.floor(least / step);
  return Array.from({ length: Math.max(2, Math.ceil(most / step) - first + 1) }, (_, i) => (first + i) * step);
}

/**
 * Bars for one series, and lines for several.
 * @param {[string, Point[]][]} series @param {number} bucket in milliseconds @param {string} title @param {number} width
 */
function plot(series, bucket, title, width) {
  const points = series.flatMap(([, own]) => own).toSorted((a, b) => a.time - b.time);
  const ticks = ticksFor(points.map((point) => point.value));
  const [low, high] = [ticks[0] ?? 0, ticks.at(-1) ?? 1];
  const [start, end] = [(points[0]?.time ?? 0) - bucket / 2, (points.at(-1)?.time ?? 0) + bucket / 2];
  /** @param {number} time */
  const x = (time) => left + ((time - start) / (end - start)) * (width - left - right);
  /** @param {number} value */
  const y = (value) => top + ((high - value) / (high - low)) * (height - top - bottom);
  const barWidth = Math.min(48, Math.max(1, (x(bucket) - x(0)) * 0.72));

  const grid = ticks.flatMap((tick) => [
    svg("line", { x1: left, x2: width - right, y1: y(tick), y2: y(tick) }),
    svg("text", { x: left - 8, y: y(tick) + 4, "text-anchor": "end" }, tick.toLocaleString(undefined, { notation: "compact", maximumSignificantDigits: 3 })),
  ]);
  const marks = series.map(([name, own], i) => svg("g", { class: `series-${i}` },
    // The line breaks where a bucket has no row, since any value drawn there would be made up.
    series.length > 1 && svg("path", { d: own.map((p, at) => `${Math.abs(p.time - (own[at - 1]?.time ?? Infinity)) < 1.5 * bucket ? "L" : "M"}${x(p.time)},${y(p.value)}`).join("") }),
    ...own.map((p) => {
      const tip = svg("title", {}, `${[p.label, name].filter(Boolean).join(", ")}: ${p.text}`);
      return series.length > 1
        ? svg("circle", { cx: x(p.time), cy: y(p.value), r: 2.5 }, tip)
        : svg("rect", { x: x(p.time) - barWidth / 2, width: barWidth, y: y(Math.max(p.value, 0)), height: Math.abs(y(p.value) - y(0)), rx: 1.5 }, tip);
    })));
  return svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${title} over time. The table below has the values.` }, ...grid, ...marks,
    svg("text", { x: left, y: height - 4 }, points[0]?.label),
    svg("text", { x: width - right, y: height - 4, "text-anchor": "end" }, points.at(-1)?.label));
}

/** The largest come first. @param {Preview["rows"]} rows @param {number} groups @param {number} timeColumn @param {number} valueColumn */
function seriesOf(rows, groups, timeColumn, valueColumn) {
  /** @type {Map<string, Point[]>} */
  const all = new Map();
  for (const row of rows) {
    const [label, text] = [row[timeColumn] ?? "", row[valueColumn] ?? "NaN"];
    const point = { time: Date.parse(label), label: label.slice(0, 16).replace("T", " "), value: Number(text), text };
    const name = row.slice(0, groups).filter((_, i) => i !== timeColumn).map((value) => value ?? "(none)").join(", ");
    if (Number.isFinite(point.time + point.value)) all.set(name, [...(all.get(name) ?? []), point]);
  }
  /** @param {Point[]} points */
  const weight = (points) => points.reduce((sum, point) => sum + Math.abs(point.value), 0);
  return [...all].toSorted(([, a], [, b]) => weight(b) - weight(a));
}

/** Gives null unless the rows are a summary of numbers over time. @param {Group[]} groups @param {string[]} columns @param {Preview["rows"]} rows */
export function chart(groups, columns, rows) {
  const timeColumn = groups.findIndex((group) => group.by);
  const values = [...columns.entries()].filter(([i]) => i >= groups.length && timeColumn >= 0 && seriesOf(rows, groups.length, timeColumn, i).length > 0);
  if (values.length === 0) return null;
  const shown = select({ "aria-label": "Value to chart" }, values.map(([i, name]) => [String(i), name]), String(values.at(-1)?.[0]));
  const picture = h("div", { class: "stack tight" });
  function draw() {
    const all = seriesOf(rows, groups.length, timeColumn, Number(shown.value));
    const series = all.slice(0, mostSeries);
    show(picture, plot(series, (bucketHours[groups[timeColumn]?.by ?? ""] ?? 1) * 3_600_000, columns[Number(shown.value)] ?? "", picture.clientWidth || 600),
      groups.length > 1 && h("div", { class: "row" }, ...series.map(([name], i) => h("span", { class: `quiet key series-${i}` }, name))),
      all.length > mostSeries && quiet(`These are the largest ${mostSeries} of ${all.length} groups.`));
  }
  shown.addEventListener("change", draw);
  new ResizeObserver(() => requestAnimationFrame(draw)).observe(picture);
  return h("figure", { class: "chart stack tight" }, h("figcaption", {}, values.length > 1 ? shown : h("h3", {}, values[0]?.[1])), picture);
}
