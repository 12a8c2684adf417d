// The large view, and what this tab alone has chosen in it.

import { $ } from "./dom.js";
import { exhibit, paint } from "./meshes.js";
import { View } from "./view.js";

export const chosen = {
  part: undefined, // The part that edits act on. null is all of them.
  correcting: null, // The id of the shape on the shelf whose parts are being corrected.
};

export const stage = new View($("view"), { onClick: (part, point) => stage.onClick(part, point) });

let framed = null;
let latest = 0;

/** Puts a shape on the stage, and says whether it is still the one wanted. A new `subject` moves the camera. */
export async function present(subject, meshes, parts, inPartColours) {
  const turn = ++latest;
  const content = await exhibit(meshes);
  if (turn !== latest) return false;
  paint(content, parts, inPartColours);
  stage.show(content);
  if (framed !== subject && meshes.length) {
    framed = subject;
    stage.frame(1.15);
  }
  return true;
}
