// The shelf: a card for each shape, with its parts drawn apart, and one for each image.

import { select } from "./building.js";
import { correct } from "./correcting.js";
import { design, edit } from "./design.js";
import { $, dot, keepChildren, make, refill, setOptions } from "./dom.js";
import { guesses, watch } from "./foresight.js";
import { exhibit, paint } from "./meshes.js";
import { chosen } from "./stage.js";
import { showTreeOf } from "./trees.js";
import { View } from "./view.js";

const SPREAD = 0.25; // How far a part is drawn from the middle, as a share of its own distance.
const MOST_GUESSES = 12;

guesses.push(() => {
  const { shelf, parts } = design.view;
  const takes = shelf.toReversed().flatMap(({ id, meshes }) => meshes.map(([part]) => ({ type: "take", shape: id, part })));
  return takes
    .filter(({ shape, part }) => !parts.some(({ name, donor }) => name === part && donor === shape))
    .sort((a, b) => (b.part === chosen.part) - (a.part === chosen.part))
    .slice(0, MOST_GUESSES);
});

$("examples").onchange = () => {
  edit("example", { name: $("examples").value });
  $("examples").value = "";
};

export function showShelf(view) {
  setOptions($("examples"), [["", "Examples"], ...view.examples.map((name) => [name, name])], "");
  $("category").textContent = view.category ?? "no model";
  $("examples").hidden = !view.examples.length;
  const items = [...view.shelf, ...view.pictures].reverse(); // The newest is in view.
  return Promise.all(keepChildren($("shelf"), items, (item) => (item.meshes ? shapeCard(item) : pictureCard(item))));
}

function card({ id, name }, ...children) {
  const onclick = () => edit("close", { shape: id });
  const close = make("button", { className: "bare", title: "Close", ariaLabel: `Close ${name}`, onclick }, "✕");
  const top = make("div", { className: "top" }, make("span", { className: "name", title: name }, name), close);
  return make("li", { ariaLabel: name }, top, ...children);
}

function pictureCard(picture) {
  const onclick = () => showTreeOf(picture.id);
  const image = make("img", { src: `pictures/${picture.id}`, alt: "", draggable: false, onclick });
  const body = make("div", { className: "body" }, image, make("button", { onclick }, "Its tree"));
  return Object.assign(card(picture, body), { show() {} });
}

function shapeCard(shape) {
  function take(part) {
    chosen.correcting = null;
    edit("take", { shape: shape.id, part });
    select(part);
  }
  const canvas = make("canvas");
  const view = new View(canvas, { turns: false, onClick: take });
  const chips = make("div", { className: "chips" });
  const actions = make(
    "div",
    { className: "row" },
    make("button", { onclick: () => take(null) }, "Use all"),
    make("button", { onclick: () => correct(shape.id) }, "Correct parts"),
  );
  let drawn = null;

  async function show({ meshes }) {
    const parts = meshes.map(([name]) => design.view.parts.find((part) => part.name === name));
    const colours = parts.map(({ name, colour }) => [name, colour]);
    refill(chips, colours, () =>
      colours.map(([name, colour]) => make("button", { value: name, title: `Use its ${name}`, onclick: () => take(name) }, dot(colour), name)),
    );
    parts.forEach(({ donor }, index) => (chips.children[index].ariaPressed = String(donor === shape.id)));

    const wanted = JSON.stringify([meshes, colours, $("colours").checked]);
    if (wanted === drawn) return;
    const content = await exhibit(meshes);
    drawn = wanted;
    for (const part of content.children) part.position.copy(part.centre).multiplyScalar(SPREAD);
    paint(content, parts, $("colours").checked);
    view.show(content);
    view.frame(1.04);
  }
  const body = make("div", { className: "body" }, canvas, chips);
  watch(body, (event) => {
    const part = event.target === canvas ? view.hit(event)?.object.parent.name : event.target.closest("button")?.value;
    return part && { type: "take", shape: shape.id, part };
  });
  return Object.assign(card(shape, body, actions), { show, dispose: () => view.dispose() });
}
