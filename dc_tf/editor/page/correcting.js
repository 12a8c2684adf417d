// Correcting the parts of a shape on the shelf: by clicking its pieces, or with a cutting plane.

import { Arrow } from "./arrow.js";
import { design, edit, reshow } from "./design.js";
import { $, complain, dot, make, refill, setOptions } from "./dom.js";
import { paintFor } from "./meshes.js";
import { chosen, present, stage } from "./stage.js";
import { THREE } from "./three.js";

const INK = "#1f2530";

let target = null; // The name of the part that gets what is clicked or cut. It may be new.

const plane = new THREE.Plane(); // What lies on its positive side is given away.
const preview = new THREE.Group();
const sheet = new THREE.Mesh(
  new THREE.PlaneGeometry(1.1, 1.1),
  new THREE.MeshBasicMaterial({ color: INK, opacity: 0.14, transparent: true, side: THREE.DoubleSide, depthWrite: false }),
);
stage.scene.add(preview, sheet);
preview.visible = sheet.visible = false;

let offsetBeforeDrag = null;
const arrow = new Arrow(stage, INK, (distance, isOver) => {
  offsetBeforeDrag ??= $("offset").valueAsNumber;
  $("offset").value = offsetBeforeDrag + distance * sign();
  if (isOver) offsetBeforeDrag = null;
  placePlane();
});

const side = () => new THREE.Vector3(...$("side").value.split(",").map(Number));
const sign = () => side().dot(new THREE.Vector3(1, 1, 1)); // So that the slider runs along the axis, on either side.
const targets = () => {
  const { parts, nextColour } = design.view;
  return parts.some(({ name }) => name === target) ? parts : [...parts, { name: target, colour: nextColour }];
};

export function correct(id) {
  chosen.correcting = id;
  target = design.view.parts[0].name;
  reshow();
}

function give(fields) {
  edit("correct", { shape: chosen.correcting, correction: { to: target, ...fields } });
}

function namePart() {
  const name = $("new-part").value.trim().normalize();
  if (!name) return complain("Type the new part’s name first.");
  target = design.view.parts.find((part) => part.name.toLowerCase() === name.toLowerCase())?.name ?? name;
  $("new-part").value = "";
  complain();
  reshow();
}

$("done").onclick = () => correct(null);
$("name-part").onclick = namePart;
$("new-part").addEventListener("keydown", (event) => event.key === "Enter" && namePart());
$("by-piece").onchange = $("by-plane").onchange = $("cut-from").onchange = reshow;
$("side").onchange = $("offset").oninput = $("tilt").oninput = placePlane;
$("cut").onclick = () =>
  give({ part: $("cut-from").value || null, point: sheet.position.toArray(), normal: plane.normal.toArray() });

function placePlane() {
  const hinge = side().x ? new THREE.Vector3(0, 0, 1) : new THREE.Vector3(1, 0, 0);
  const normal = side().applyAxisAngle(hinge, THREE.MathUtils.degToRad($("tilt").valueAsNumber));
  sheet.position.copy(normal).multiplyScalar($("offset").valueAsNumber * sign());
  sheet.lookAt(sheet.position.clone().add(normal));
  plane.setFromNormalAndCoplanarPoint(normal, sheet.position);
  arrow.point(normal).position.copy(sheet.position);
  stage.draw();
}

/** Lays the target's colour over what the cut would give it. */
function showPreview() {
  const { colour } = targets().find(({ name }) => name === target);
  const parts = stage.content.children.filter(({ name }) => [name, ""].includes($("cut-from").value));
  preview.children.forEach(({ material }) => material.dispose());
  preview.clear();
  for (const object of parts.flatMap((part) => part.children)) {
    const material = Object.assign(paintFor(object, colour).clone(), { clippingPlanes: [plane] });
    preview.add(Object.assign(object.clone(), { material, renderOrder: 1 }));
  }
  placePlane();
}

export async function showCorrecting(view) {
  const shape = view.shelf.find(({ id }) => id === chosen.correcting);
  if (!shape) chosen.correcting = null;
  const byPlane = Boolean(shape) && $("by-plane").checked;
  $("correcting").hidden = !shape;
  $("plane").hidden = !byPlane;
  preview.visible = sheet.visible = arrow.visible = byPlane;
  if (!shape) return;

  refill($("targets"), [targets().map(({ name, colour }) => [name, colour]), target], () =>
    targets().map(({ name, colour }) => {
      const onclick = () => {
        target = name;
        reshow();
      };
      return make("button", { ariaPressed: String(name === target), onclick }, dot(colour), name);
    }),
  );
  const others = shape.meshes.map(([name]) => [name, name]).filter(([name]) => name !== target);
  setOptions($("cut-from"), [["", "every part"], ...others]);
  const hint = byPlane ? "Drag the arrow, then press Cut" : "Click a piece";
  $("caption").textContent = `${shape.name}\n${hint} to give it to “${target}”.`;
  stage.onClick = (part, point) => byPlane || part === target || give({ part, point: point.toArray() });
  if ((await present(`parts of ${shape.id}`, shape.meshes, view.parts, true)) && byPlane) showPreview();
}
