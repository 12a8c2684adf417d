// The controls of your shape, and its arrows.

import { Arrow } from "./arrow.js";
import { design, download, edit, reshow } from "./design.js";
import { $, complain, dot, keepChildren, make, newGesture, refill, setOptions } from "./dom.js";
import { guesses, watch } from "./foresight.js";
import { NumberBox, shown } from "./numbers.js";
import { chosen, present, stage } from "./stage.js";
import { THREE } from "./three.js";

const SCALES = [0.01, 100];
const FARTHEST = 10; // Times a shape's length.

const selected = () => design.view.parts.filter(({ name }) => chosen.part === null || name === chosen.part);
const ofSelected = (type, fields) => ({ type, parts: selected().map(({ name }) => name), ...fields });
const act = (type, fields) => edit(type, ofSelected(type, fields));
const roundStep = (size) => 10 ** Math.round(Math.log10(size / 100));

export function select(part) {
  chosen.part = part;
  for (const box of [share, ...shifts, ...scales]) box.reset();
  reshow();
}

const newSeed = () => Math.floor(Math.random() * 2 ** 31);
let seed = newSeed(); // Of the next redraw, which the server can then draw before the click.
const redrawing = () => !$("redraw").disabled && ofSelected("redraw", { seed });
watch($("redraw"), redrawing);
$("redraw").onclick = () => {
  act("redraw", { seed });
  seed = newSeed();
};
$("remove").onclick = () => act("remove");
$("put-back").onclick = () => act("put_back");
$("host").onchange = () => edit("host", { shape: $("host").value });
$("geometry").onchange = () => edit("geometry", { geometry: $("geometry").value });
$("match").onchange = () => edit("materials", { match: $("match").checked });
$("solid").onchange = () => edit("solid", { solid: $("solid").checked });
$("own-height").onclick = () => {
  height.reset();
  edit("height", { height: null });
};

let towards = null; // Chosen under "Blend with" and not yet used. Choosing changes nothing.
let sliding = null;
const blend = (percent, gesture) => act("blend", { shape: $("towards").value, share: percent / 100, gesture });
const share = new NumberBox($("share"), {
  commit: blend,
  step: () => 5,
  refuse: (number) => (number < 0 || number > 100 ? "A blend is from 0 to 100%." : ""),
  unit: "%",
});
$("towards").onchange = () => {
  towards = $("towards").value;
  reshow();
};
$("slider").oninput = () => {
  share.reset();
  share.show($("slider").valueAsNumber);
  blend($("slider").valueAsNumber, (sliding ??= newGesture()));
};
$("slider").onpointerdown = $("slider").onblur = () => (sliding = null);

const STOP = Number($("slider").step);
const THUMB = 16; // Its width in pixels.
function blending(percent) {
  const shape = $("towards").value;
  return !$("slider").disabled && shape && ofSelected("blend", { shape, share: percent / 100 });
}
watch($("slider"), ({ clientX }) => {
  const { left, width } = $("slider").getBoundingClientRect();
  const percent = Math.min(Math.max((100 * (clientX - left - THUMB / 2)) / (width - THUMB), 0), 100);
  return blending(STOP * Math.round(percent / STOP));
});
guesses.push(() => {
  const at = $("slider").valueAsNumber;
  const isBlending = towards !== null || at > 0 || $("slider").matches(":hover");
  const stops = Array.from({ length: isBlending ? 100 / STOP : 0 }, (_, index) => STOP * (index + 1));
  return [...stops.sort((a, b) => Math.abs(a - at) - Math.abs(b - at)).map(blending), redrawing()];
});

const shifts = [...$("shift").children].map((input, axis) => {
  const farthest = () => FARTHEST * design.view.unit;
  return new NumberBox(input, {
    commit: (number) => edit("move", { part: chosen.part, axis, shift: number / design.view.unit }),
    step: () => roundStep(design.view.unit),
    refuse: (number) => (Math.abs(number) > farthest() ? `A part moves ${shown(farthest())} at most.` : ""),
  });
});
const scales = [...$("scale").children].map(
  (input, axis) =>
    new NumberBox(input, {
      commit: (scale) => edit("scale", { part: chosen.part, axis, scale }),
      step: () => 0.05,
      refuse: (number) => (number < SCALES[0] || number > SCALES[1] ? `A scale is from ${SCALES.join(" to ")}.` : ""),
    }),
);
const height = new NumberBox($("height"), {
  commit: (number) => edit("height", { height: number }),
  step: () => roundStep(height.value),
  refuse: (number) => (number < 1e-6 || number > 1e9 ? "A height is above 0, and at most a billion." : ""),
});

const arrows = ["#d93a2f", "#2e9e44", "#2f62d9"].map((colour, axis) => {
  const arrow = new Arrow(stage, colour, (distance, isOver) => {
    const part = stage.content.children.find(({ name }) => name === chosen.part);
    if (!part) return;
    part.position.setComponent(axis, distance);
    placeArrows(part);
    if (isOver && distance) edit("move", { part: chosen.part, axis, shift: selected()[0].shift[axis] + distance });
  });
  return arrow.point(new THREE.Vector3().setComponent(axis, 1));
});

function placeArrows(part) {
  for (const arrow of arrows) {
    arrow.visible = Boolean(part);
    if (part) arrow.position.addVectors(part.centre, part.position);
  }
  stage.draw();
}

export async function showBuilding(view, isSettled) {
  if (chosen.part !== null && !view.parts.some(({ name }) => name === chosen.part)) chosen.part = null;
  $("building").hidden = $("colouring").hidden = chosen.correcting !== null;
  if (chosen.correcting !== null) return placeArrows(null);
  showParts(view);
  if (isSettled) showControls(view); // Otherwise a control would jump back under the user's hand.
  $("caption").textContent = view.note;
  stage.onClick = select;
  if (await present(view.host, view.meshes, view.parts, $("colours").checked)) {
    placeArrows(chosen.correcting === null && stage.content.children.find(({ name }) => name === chosen.part));
  }
}

function showParts(view) {
  const rows = [...view.parts.map((part) => ({ id: part.name, ...part })), { id: null }];
  keepChildren($("parts"), rows, ({ id }) => {
    const button = make("button", { onclick: () => select(id) });
    button.show = ({ colour, source }) => {
      button.ariaPressed = String(id === chosen.part);
      refill(button, [colour, source], () =>
        id === null ? ["All parts"] : [dot(colour), id, " ", make("span", { className: "faint" }, source)],
      );
    };
    return button;
  });
}

function showControls(view) {
  const parts = selected();
  const shelf = view.shelf.map(({ id, name }) => [id, name]);
  const isBuilt = view.meshes.length > 0;
  const drawable = parts.filter((part) => part.drawable);
  const movable = chosen.part !== null && parts[0].present;

  $("redraw").disabled = $("towards").disabled = $("slider").disabled = $("share").disabled = !drawable.length;
  $("geometry").disabled = !view.parts.some((part) => part.drawable);
  $("remove").disabled = !movable;
  $("put-back").disabled = !parts.some(({ moved }) => moved);
  setOptions($("host"), view.hosts, view.host);
  $("geometry").value = view.geometry;
  $("match").checked = view.matchMaterials;

  const [first] = drawable;
  const isShared = first?.end && drawable.every(({ end, share }) => end === first.end && share === first.share);
  if (isShared && towards === first.end) towards = null;
  const other = view.shelf.findLast(({ id }) => id !== first?.donor)?.id;
  setOptions($("towards"), shelf, towards ?? (isShared ? first.end : $("towards").value || other));
  const percent = isShared && $("towards").value === first.end ? 100 * first.share : 0;
  $("slider").value = percent;
  share.show(percent);

  shifts.forEach((box, axis) => box.show(movable ? parts[0].shift[axis] * view.unit : 0));
  scales.forEach((box, axis) => box.show(movable ? parts[0].scale[axis] : 1));
  for (const { input } of [...shifts, ...scales]) input.disabled = !movable;

  height.show(view.size[1]);
  height.input.disabled = !isBuilt;
  $("own-height").disabled = view.height === null;
  $("size").textContent = `${shown(view.size[0])} wide, ${shown(view.size[2])} deep`;
  $("solid").checked = view.solid;
  refill($("formats"), [view.formats, isBuilt], () =>
    view.formats.map((suffix) => {
      const onclick = () => (height.isValid ? download(`shape.${suffix}`, suffix) : complain("Correct the height first."));
      return make("button", { className: "main", disabled: !isBuilt, onclick }, suffix.toUpperCase());
    }),
  );
}
