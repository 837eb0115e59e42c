import { call, claims, credential, signIn, signOut } from "./api.js";
import { builderPage } from "./builder.js";
import { button, field } from "./controls.js";
import { h, quiet, show } from "./dom.js";
import { Feedback } from "./feedback.js";
import { reportsPage } from "./reports.js";
import { schedulesPage } from "./schedules.js";
import { usagePage } from "./usage.js";
import { webhooksPage } from "./webhooks.js";

/** @type {{hash: string, title: string, load(signal: AbortSignal): Promise<HTMLElement>}[]} */
const pages = [
  { hash: "#new", title: "New report", load: builderPage },
  { hash: "#reports", title: "Reports", load: reportsPage },
  { hash: "#schedules", title: "Schedules", load: schedulesPage },
  { hash: "#webhooks", title: "Webhooks", load: webhooksPage },
  { hash: "#usage", title: "Usage", load: usagePage },
];

let showing = new AbortController();

function leavePage() {
  showing.abort();
  showing = new AbortController();
  return showing.signal;
}

/** @param {string} reason */
function askForKey(reason) {
  leavePage();
  document.title = "Sign in";
  const key = h("input", { type: "password", name: "key", autocomplete: "off", required: true, pattern: "\\s*[!-~]+\\s*" });
  const feedback = new Feedback();
  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    return feedback.run(async () => {
      await call("GET", "usage", { key: key.value.trim() });
      signIn(key.value.trim());
      await route();
    });
  }
  show(document.body, h("main", {}, h("form", { class: "card stack sign-in", onsubmit },
    h("div", { class: "brand" }, "Spillway"), h("h1", {}, "Sign in"), reason && h("p", { class: "notice" }, reason),
    field("API key", key), feedback.element, h("button", { class: "primary" }, "Sign in"),
    quiet("The key is kept in this tab only. If you came from another application, open reports from there again."))));
  key.focus();
}

/** @param {string} current */
function bar(current) {
  const { sub } = claims();
  return h("header", { class: "bar" }, h("div", { class: "brand" }, "Spillway"),
    h("nav", {}, ...pages.map(({ hash, title }) => h("a", { href: hash, "aria-current": hash === current && "page" }, title))),
    h("div", { class: "row" }, sub !== undefined && h("span", { class: "quiet" }, String(sub)), h("a", { href: "docs", class: "quiet" }, "API"),
      button("Sign out", "plain small", () => signOut(""))));
}

async function route() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    signIn(token);
    history.replaceState(null, "", location.pathname); // so that it is in no bookmark, and Back does not lead to it
  }
  const page = pages.find(({ hash }) => hash === location.hash) ?? pages[0];
  if (!credential() || !page) return askForKey("");
  const signal = leavePage();
  const main = h("main", { tabindex: -1 });
  document.title = page.title;
  show(document.body, bar(page.hash), main);
  main.focus({ preventScroll: true }); // once the page has loaded, the user may have moved on
  try {
    show(main, await page.load(signal));
  } catch (error) {
    const feedback = new Feedback();
    show(main, h("div", { class: "narrow stack" }, feedback.element, h("div", {}, button("Try again", "", () => feedback.run(route)))));
    feedback.report(error);
  }
}

addEventListener("hashchange", route);
addEventListener("signedout", (event) => askForKey(event instanceof CustomEvent ? event.detail : ""));
await route();
