// The page of one design. The server holds the design, and each module here shows one side of it.

import { showBuilding } from "./building.js";
import { showCorrecting } from "./correcting.js";
import { design, download, edit, reshow, start } from "./design.js";
import { $, complain } from "./dom.js";
import { foresee } from "./foresight.js";
import { keepOnly } from "./meshes.js";
import { showShelf } from "./shelf.js";
import { showTree, treeMeshes } from "./trees.js";
import { showVerdicts } from "./uploads.js";

$("undo").onclick = () => edit("undo");
$("redo").onclick = () => edit("redo");
$("save").onclick = () => download("design.dctf", "dctf");
$("title").onchange = () => edit("rename", { title: $("title").value.trim() || design.view.title });
$("title").addEventListener("keydown", (event) => event.key === "Enter" && $("title").blur());
$("error").onclick = () => complain();

$("colours").checked = sessionStorage.getItem("colours") === "true";
$("colours").onchange = () => {
  sessionStorage.setItem("colours", $("colours").checked);
  reshow();
};

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const isWriting = event.target === $("title") || event.target === $("new-part");
  if (!(event.ctrlKey || event.metaKey) || event.altKey || isWriting || !["z", "y"].includes(key)) return;
  event.preventDefault();
  edit(key === "y" || event.shiftKey ? "redo" : "undo");
});

start(async (view, isSettled) => {
  document.title = `${view.title} · dc_tf`;
  if (isSettled && document.activeElement !== $("title")) $("title").value = view.title;
  $("undo").disabled = !view.canUndo;
  $("redo").disabled = !view.canRedo;
  showTree(view);
  showVerdicts(view);
  await Promise.all([showCorrecting(view), showBuilding(view, isSettled), showShelf(view)]);
  const inView = [view, ...view.shelf].flatMap(({ meshes }) => meshes.map(([, key]) => key));
  keepOnly(new Set([...inView, ...treeMeshes()]));
  if (isSettled) requestAnimationFrame(() => setTimeout(foresee)); // Once the frame is drawn.
});
