import { Refusal } from "./api.js";
import { newID } from "./controls.js";
import { h, show } from "./dom.js";
import { duration } from "./words.js";

/** @type {[RegExp, string][]} The API's advice names its own fields, and these name the console's controls. */
const ownAdvice = [
  [/; give it another name with as$/, "; choose another, or remove it"],
  [/^is required for \w+; to test for NULL.*/, "needs a value; to find rows without one, choose “has no value”"],
  [/^is empty; name at least one column.*/, "needs at least one column"],
];

/** @param {string} message */
const inOwnWords = (message) => ownAdvice.reduce((text, [pattern, advice]) => text.replace(pattern, advice), message);

/** @param {{location: string, message: string}} fault */
function describeUnplaced({ location, message }) {
  const [, reportPart] = /^body\.report\.(\w+)/.exec(location) ?? [];
  if (reportPart) return `Close this, and correct the report's ${reportPart.replace("_", " ")}: this ${message}.`;
  return `${location.replace(/^body\.?/, "") || "This"} ${message}.`;
}

/** Runs a form's or a list's calls one at a time, and shows what goes wrong with them. */
export class Feedback {
  element = h("div", { class: "stack tight", role: "alert", hidden: true });
  /** @type {HTMLElement[]} These are marked as off while a call is under way, or must wait. */
  buttons = [];
  /** @type {(problem: Problem) => Child} */
  suggest = () => null;
  #busy = false;
  #waitUntil = 0;

  /** @param {HTMLElement} [form] whose data-at attributes name the request's fields */
  constructor(form) {
    this.form = form;
  }

  /** @param {() => Promise<unknown>} work @param {boolean} [urgent] a cancel or a read has a limit of its own, so it never waits */
  async run(work, urgent = false) {
    if (!urgent && (this.#busy || Date.now() < this.#waitUntil)) return;
    this.#clear();
    this.#setBusy(true);
    try {
      await work();
    } catch (error) {
      this.report(error);
    } finally {
      this.#setBusy(false);
    }
  }

  /** @param {unknown} error */
  report(error) {
    if (error instanceof DOMException && error.name === "AbortError") return;
    if (!(error instanceof Refusal)) throw error;
    const { errors, detail, retry_after: wait } = error.problem;
    if (wait) return this.#countDown(detail, wait);
    const faults = errors?.map(({ location, message }) => ({ location, message: inOwnWords(message) }));
    const unplaced = faults?.filter((fault) => !this.#place(fault)).map(describeUnplaced);
    this.#say(...(unplaced ?? [detail]).map((text) => h("p", { class: "notice bad" }, text)));
    /** @type {HTMLElement | null | undefined} */
    const first = this.form?.querySelector('[aria-invalid="true"]');
    first?.focus();
    this.form?.querySelector(".error")?.append(this.suggest(error.problem) || "");
  }

  /** @param {Child[]} content */
  #say(...content) {
    show(this.element, ...content).hidden = content.length === 0;
  }

  #clear() {
    if (Date.now() >= this.#waitUntil) this.#say();
    for (const message of this.form?.querySelectorAll(".error") ?? []) message.remove();
    for (const control of this.form?.querySelectorAll("[aria-invalid]") ?? []) {
      control.removeAttribute("aria-invalid");
      control.removeAttribute("aria-describedby");
    }
  }

  /** @param {boolean} busy */
  #setBusy(busy) {
    this.#busy = busy;
    // A disabled button would drop the keyboard's focus.
    for (const button of this.buttons) button.setAttribute("aria-disabled", String(busy || Date.now() < this.#waitUntil));
  }

  /** Puts a fault beside the innermost field that holds its location. @param {{location: string, message: string}} fault */
  #place({ location, message }) {
    /** @type {HTMLElement[]} */
    const fields = [...(this.form?.querySelectorAll(/** @type {"div"} */ ("[data-at]")) ?? [])];
    const control = fields.findLast((field) => `${location.replaceAll("[", ".[")}.`.startsWith(`body.${field.dataset.at?.replaceAll("[", ".[")}.`));
    const holder = control?.closest(".field, .term, fieldset");
    if (!control || !holder) return false;
    const text = h("div", { class: "error", id: newID() }, /^[a-z]/.test(message) ? `This ${message}.` : `${message}.`);
    (holder.closest(".fields") ?? holder).append(text);
    if (control instanceof HTMLFieldSetElement) control.tabIndex = -1;
    control.setAttribute("aria-invalid", "true");
    control.setAttribute("aria-describedby", text.id);
    return true;
  }

  /** @param {string} reason @param {number} seconds */
  #countDown(reason, seconds) {
    const timer = h("strong", { role: "timer", "aria-live": "off" });
    const until = (this.#waitUntil = Date.now() + seconds * 1000);
    this.#say(h("p", { class: "notice" }, `${reason} Try again in `, timer, "."));
    const tick = () => {
      const left = until - Date.now();
      timer.textContent = duration(left / 1000);
      if (left > 0 && timer.isConnected) return void setTimeout(tick, left % 1000 || 1000);
      if (timer.isConnected) this.#say();
      this.#setBusy(this.#busy);
    };
    tick();
  }
}
