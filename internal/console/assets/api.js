const stored = "spillway-credential";

/** It lasts as long as the tab. */
export const credential = () => sessionStorage.getItem(stored);

/** @param {string} value */
export const signIn = (value) => sessionStorage.setItem(stored, value);

/** @param {string} reason */
export function signOut(reason) {
  sessionStorage.removeItem(stored);
  dispatchEvent(new CustomEvent("signedout", { detail: reason }));
}

/**
 * Only the server checks a token. These are for showing who is signed in, and for a default.
 * @returns {{tenant?: string, sub?: string, timezone?: string}}
 */
export function claims() {
  try {
    const payload = atob(credential()?.split(".")[1]?.replaceAll("-", "+").replaceAll("_", "/") ?? "");
    return JSON.parse(new TextDecoder().decode(Uint8Array.from(payload, (c) => c.charCodeAt(0))));
  } catch {
    return {};
  }
}

export class Refusal extends Error {
  /** @param {Problem} problem */
  constructor(problem) {
    super(problem.detail);
    this.problem = problem;
  }
}

/**
 * A filter's number may have more digits than JavaScript's do, and is sent again when a report is run again.
 * @param {string} _ @param {unknown} value @param {{source?: string}} [context]
 */
function keepDigits(_, value, context) {
  const changed = typeof value === "number" && context?.source !== undefined && context.source !== String(value);
  return changed && JSON.rawJSON ? JSON.rawJSON(context.source ?? "") : value;
}

/**
 * @template Answer
 * @param {string} method @param {string} path under api/
 * @param {{body?: object, headers?: Record<string, string>, signal?: AbortSignal, key?: string}} [options]
 * @returns {Promise<Answer>}
 */
export async function call(method, path, { body, headers, signal, key } = {}) {
  let response, answer;
  try {
    response = await fetch(`api/${path}`, { method, signal, headers: { Authorization: `Bearer ${key ?? credential()}`, ...headers }, ...(body && { body: JSON.stringify(body) }) });
    answer = JSON.parse((await response.text()) || "{}", path.startsWith("reports") ? keepDigits : undefined);
  } catch {
    signal?.throwIfAborted();
    throw new Refusal({ status: response?.status ?? 0, code: "unavailable", detail: "The server cannot be reached. Check the connection, and try again." });
  }
  if (response.ok) return answer;
  if (response.status === 401 && key === undefined) signOut(answer.detail);
  throw new Refusal({ detail: `The server answered ${response.status}.`, ...answer, status: response.status });
}

/** @type {Map<string, string>} */
const unanswered = new Map();

/**
 * Asking again after a call that got no answer gives the same report.
 * @param {ReportRequest} request @returns {Promise<SpillwayReport>}
 */
export async function submit(request) {
  const text = JSON.stringify(request);
  const key = unanswered.get(text) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  unanswered.set(text, key);
  const report = await call("POST", "reports", { body: request, headers: { "Idempotency-Key": key } });
  unanswered.delete(text);
  return /** @type {SpillwayReport} */ (report);
}

/** @param {SpillwayReport} report */
export const isUnfinished = (report) => report.status === "queued" || report.status === "running";

/** @param {number} milliseconds */
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** @param {string} path @param {object} body */
export function asCurl(path, body) {
  /** @param {string} text */
  const quote = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  return `curl ${quote(new URL(`api/${path}`, location.href).href)} \\\n  -H "Authorization: Bearer $SPILLWAY_KEY" -H 'Prefer: wait=30' \\\n  -d ${quote(JSON.stringify(body))}`;
}
