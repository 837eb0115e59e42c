import { badge, h, quiet, show, table } from "./dom.js";

/** @param {Schema} schema @returns {Child[]} */
function typeOf(schema) {
  const name = schema.$ref?.split("/").at(-1);
  if (name) return [h("a", { href: `#${name}` }, name)];
  if (schema.oneOf) return schema.oneOf.flatMap((option, i) => [i > 0 && " or ", ...typeOf(option)]);
  if (schema.items) return ["list of ", ...typeOf(schema.items)];
  return [[schema.type ?? "any"].flat().join(" or ").replace("string", schema.format === "date-time" ? "time" : "string")];
}

/** @param {Content | undefined} content */
const bodyOf = (content) => h("span", {}, ...Object.values(content ?? {}).flatMap(({ schema }) => typeOf(schema)));

/** @param {string} name @param {boolean | undefined} required @param {Schema} schema @param {string} [place] @returns {Child[]} */
function fieldRow(name, required, schema, place) {
  const notes = [
    place, schema.description, schema.enum && `One of ${schema.enum.join(", ")}.`,
    schema.default !== undefined && `The default is ${schema.default}.`, schema.examples && `For example, ${schema.examples[0]}.`,
  ];
  return [h("span", {}, h("code", {}, name), required && quiet("required")), h("span", {}, ...typeOf(schema)), notes.filter(Boolean).join(" ")];
}

const fieldHeaders = ["Name", "Type", "Meaning"];

/** @param {Operation & {method: string, path: string}} operation */
function operationSection({ operationId, summary, method, path, parameters, requestBody, responses }) {
  const [answers, refusals] = [true, false].map((ok) => Object.entries(responses).filter(([status]) => status.startsWith("2") === ok));
  return h("section", { class: "card stack", id: operationId }, h("h3", {}, summary),
    h("div", { class: "row" }, badge({ get: "busy", delete: "bad" }[method] ?? "good", method.toUpperCase()), h("code", {}, path)),
    parameters && table("Parameters", fieldHeaders, parameters.map((p) => fieldRow(p.name, p.required, p.schema, `In the ${p.in}.`))),
    requestBody && h("p", {}, "Body: ", bodyOf(requestBody.content)),
    table("Answers", ["Status", "Body", "Meaning"], [
      ...(answers ?? []).map(([status, { description, content }]) => [status, bodyOf(content), description]),
      [refusals?.map(([status]) => status).join(", "), bodyOf(refusals?.[0]?.[1].content), "Refused. Its code says why."],
    ]));
}

/** @param {[string, Schema]} entry */
function schemaSection([name, { properties = {}, required }]) {
  return h("section", { class: "card stack", id: name }, h("h3", {}, name),
    table(name, fieldHeaders, Object.entries(properties).map(([field, schema]) => fieldRow(field, required?.includes(field), schema))));
}

/** @param {Description} description */
function draw({ info, paths, components }) {
  const operations = Object.entries(paths).flatMap(([path, methods]) => Object.entries(methods).map(([method, operation]) => ({ ...operation, method, path })));
  const topics = [...Map.groupBy(operations, (operation) => operation.tags.join().replace("-", " "))];
  show(document.body,
    h("nav", { class: "stack" }, h("div", { class: "brand" }, info.title), ...topics.map(([topic, own]) =>
      h("div", {}, h("h3", {}, topic), ...own.map(({ operationId, summary }) => h("a", { href: `#${operationId}` }, summary))))),
    h("main", { class: "stack" }, h("h1", {}, "API reference"), h("p", {}, info.description),
      h("p", {}, "Send ", h("code", {}, "Authorization: Bearer <key or token>"), " with each call. This page is drawn from ", h("a", { href: "openapi.json" }, "openapi.json"), "."),
      ...topics.flatMap(([topic, own]) => [h("h2", {}, topic), ...own.map(operationSection)]),
      h("h2", {}, "Documents"), ...Object.entries(components.schemas).map(schemaSection)));
  document.getElementById(location.hash.slice(1))?.scrollIntoView();
}

const response = await fetch("openapi.json");
const answer = await response.json();
if (response.ok) draw(answer);
else show(document.body, h("p", { class: "notice bad" }, answer.detail));
