// Tells the server which edits may come next, so that it works them out while the user looks and points.

import { request } from "./connection.js";
import { design } from "./design.js";

const REST = 40; // Milliseconds that the pointer stays still on something before it counts as pointed at.

export const guesses = []; // Functions that list likely edits, the likeliest first.
let pointed = () => null;
let told = null;

export function foresee() {
  const { view, isWorking } = design;
  if (isWorking || !view) return;
  const likely = view.isLarge ? [] : guesses.flatMap((guess) => guess()); // Large results would fill the memory.
  const edits = [pointed(), ...likely].filter(Boolean);
  if (told?.view === view && told.text === JSON.stringify(edits)) return;
  told = { view, text: JSON.stringify(edits) };
  request("foreseen", { edits }).catch(() => (told = null));
}

/** While the pointer rests on the element, `editAt(event)` is the likeliest edit of all. */
export function watch(element, editAt) {
  let resting;
  element.addEventListener("pointermove", (event) => {
    clearTimeout(resting);
    resting = setTimeout(() => {
      pointed = () => editAt(event);
      foresee();
    }, REST);
  });
  element.addEventListener("pointerleave", () => {
    clearTimeout(resting);
    pointed = () => null;
  });
}
