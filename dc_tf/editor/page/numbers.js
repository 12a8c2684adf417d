// A box for a number. It acts on Enter or on leaving it, and never rewrites what is being typed.

import { make } from "./dom.js";

export const shown = (number) => String(Number(number.toPrecision(4)));

/** The number in a text, whose decimal mark is a point or a comma. */
function parse(typed) {
  const text = typed.trim().replace("−", "-");
  if (/^[+-]?[1-9]\d{0,2},\d{3}$/.test(text)) {
    throw new Error(`${text} could be ${text.replace(",", "")} or ${Number(text.replace(",", "."))}. Type one of those.`);
  }
  if (!/^[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,2})?$/i.test(text)) throw new Error(`“${text}” is not a number.`);
  return Number(text.replace(",", "."));
}

export class NumberBox {
  /** `refuse(number)` says why a number will not do, if so. `step()` is what the arrow keys add. */
  constructor(input, { commit, step, refuse = () => "", unit = "" }) {
    Object.assign(this, { input, commit, refuse, unit, value: 0, isTyping: false });
    Object.assign(input, { inputMode: "decimal", autocomplete: "off" });
    this.complaint = make("p", { className: "complaint", role: "alert", hidden: true });
    input.closest(".fields > *").after(this.complaint);
    input.addEventListener("input", () => (this.isTyping = true));
    input.addEventListener("blur", () => this.finish());
    input.addEventListener("keydown", (event) => {
      const direction = { ArrowUp: 1, ArrowDown: -1 }[event.key];
      if (event.key === "Enter") this.finish();
      else if (event.key === "Escape") this.reset();
      else if (direction) {
        event.preventDefault();
        this.finish(direction * step());
      } else if (this.isTyping) event.stopPropagation(); // Ctrl+Z then undoes the typing, and no edit.
    });
  }

  get isValid() {
    return this.complaint.hidden;
  }

  show(value) {
    this.value = value;
    if (!this.isTyping && this.input.value !== shown(value)) this.input.value = shown(value);
  }

  /** Drops what was typed. */
  reset() {
    this.isTyping = false;
    this.mark("");
    this.show(this.value);
  }

  finish(added = 0) {
    if (!this.isTyping && !added) return;
    let number;
    try {
      const text = this.input.value.trim();
      number = parse(this.unit && text.endsWith(this.unit) ? text.slice(0, -this.unit.length) : text);
    } catch (error) {
      return this.mark(error.message);
    }
    if (added) number = Number((number + added).toFixed(10));
    const refusal = this.refuse(number);
    if (refusal && !this.isTyping) return; // An arrow key stops at the limit.
    this.mark(refusal);
    if (refusal) return;
    this.isTyping = false;
    this.show(number);
    this.commit(number);
  }

  mark(message) {
    Object.assign(this.complaint, { textContent: message, hidden: !message });
    this.input.ariaInvalid = String(Boolean(message));
  }
}
