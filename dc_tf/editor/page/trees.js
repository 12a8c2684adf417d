// The superquadric tree of your shape, of a shape on the shelf or of an image, beside the large view.

import { ask } from "./connection.js";
import { design, download } from "./design.js";
import { $, complain, setOptions } from "./dom.js";
import { exhibit } from "./meshes.js";
import { View } from "./view.js";

const BUILT = "built";
const PAUSE = 500; // Milliseconds without an edit before the tree follows, since it takes far longer than one.

const view = new View($("tree-view"));
let asked = null; // What the tree on show, or on its way, is of.
let levels = null;
let timer;

$("tree-of").onchange = () => showTreeOf($("tree-of").value);
$("depth").oninput = () => showLevel().catch((error) => complain(error.message));
for (const button of $("tree-formats").children) {
  button.onclick = () => download(`trees/${$("tree-of").value}/${$("depth").value}.${button.value}`, `tree.${button.value}`);
}

export const treeMeshes = () => levels?.map(({ mesh }) => mesh) ?? [];

export function showTreeOf(id) {
  $("tree-of").value = id;
  showTree(design.view, 0);
}

export function showTree({ shelf, pictures, meshes }, pause = PAUSE) {
  const subjects = [{ id: BUILT, name: "your shape", meshes }, ...shelf, ...pictures];
  setOptions($("tree-of"), [["", "nothing"], ...subjects.map(({ id, name }) => [id, name])]);
  const subject = subjects.find(({ id }) => id === $("tree-of").value);
  const wanted = JSON.stringify(subject);
  if (wanted === asked) return;
  asked = wanted;
  setLevels(null);
  $("tree-figure").hidden = !subject;
  $("tree-caption").textContent = "Abstracting…";
  clearTimeout(timer);
  if (subject) timer = setTimeout(() => fetchTree(subject.id, wanted), pause);
}

async function fetchTree(id, wanted) {
  try {
    const answer = await ask(`trees/${id}`);
    if (wanted !== asked) return;
    setLevels(answer);
    $("depth").value = $("depth").max = levels.length - 1;
    await showLevel();
    view.frame(1.15);
  } catch (error) {
    if (wanted !== asked) return;
    complain(error.message);
    showTreeOf("");
  }
}

function setLevels(newLevels) {
  levels = newLevels;
  for (const control of [$("depth"), ...$("tree-formats").children]) control.disabled = !levels;
}

async function showLevel() {
  const level = levels[$("depth").value];
  const content = await exhibit([["tree", level.mesh]]);
  if (level !== levels?.[$("depth").value]) return;
  view.show(content);
  const count = `${level.primitives} primitive${level.primitives > 1 ? "s" : ""}`;
  $("tree-caption").textContent = `${count} for ${$("tree-of").selectedOptions[0].text}`;
}
