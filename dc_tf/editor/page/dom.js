// Building the page. Users' text only ever becomes text nodes, never markup.

export const $ = (id) => document.getElementById(id);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function dot(colour) {
  const element = make("span", { className: "dot" });
  element.style.background = colour;
  return element;
}

/** Fills an element with `build()` if `data` differs from last time, so that focus and open menus survive. */
export function refill(element, data, build) {
  const text = JSON.stringify(data);
  if (element.shownData === text) return;
  element.shownData = text;
  element.replaceChildren(...build());
}

/** Gives a menu its [value, text] pairs, and chooses `value`, or else the first. */
export function setOptions(select, pairs, value = select.value) {
  refill(select, pairs, () => pairs.map(([value, text]) => new Option(text, value)));
  select.value = pairs.some(([each]) => each === value) ? value : pairs[0]?.[0];
}

/** Keeps one child for each item's id, in order. `create(item)` makes it, and its `show(item)` updates it. */
export function keepChildren(list, items, create) {
  const ids = new Set(items.map((item) => item.id));
  for (const child of [...list.children]) {
    if (ids.has(child.key)) continue;
    child.dispose?.();
    child.remove();
  }
  return items.map((item, index) => {
    const child = [...list.children].find(({ key }) => key === item.id) ?? Object.assign(create(item), { key: item.id });
    if (list.children[index] !== child) list.insertBefore(child, list.children[index] ?? null);
    return child.show(item);
  });
}

/** Shows what went wrong, or with no message clears it. */
export function complain(message = "") {
  Object.assign($("error"), { textContent: message, hidden: !message });
}

/** Names one drag or one run of key presses, whose edits make one step of the history. */
export const newGesture = () => Math.random().toString(36).slice(2);
