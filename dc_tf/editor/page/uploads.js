// Sends dropped and chosen files, and shows each one's verdict.

import { ask, Gone } from "./connection.js";
import { design, refresh, reshow } from "./design.js";
import { $, complain, keepChildren, make, newGesture, refill } from "./dom.js";
import { formOf, onChoice, onDrop } from "./dropping.js";

const AXES = [["", "find it"], ...["+x", "-x", "+y", "-y", "+z", "-z"].map((axis) => [axis, axis])];
const OBJECTS = [["", "find them"], ["all", "all as one"], ...Array.from({ length: 12 }, (_, i) => [`${i + 1}`, `${i + 1}`])];
const WAYS = {
  model: "found by the model",
  force: "found by the model, whatever it is",
  named: "named in the file",
  whole: "one part, to cut up myself",
};

const own = new Map(); // Verdicts on files that have not reached the server. It keeps the rest.

onDrop(send);
onChoice($("add-files"), $("files"), send);
onChoice($("add-folder"), $("folder"), send);
addEventListener("beforeunload", (event) => {
  if ([...own.values()].some(({ status }) => status === "waiting")) event.preventDefault();
});

function note(name, status, text, drop, retry) {
  const id = newGesture();
  own.set(id, { id, name, status, text, drop, retry, ways: [] });
  $("sources").scrollTop = 0;
  reshow();
}

const topName = ({ path }) => path.split("/")[0];
const bytesOf = (files) => files.reduce((sum, { file }) => sum + file.size, 0);
const megabytes = (bytes) => `${Math.ceil(bytes / 2 ** 20).toLocaleString("en")} MiB`;

/** Files that were dropped together go together, since a model may need the others. */
async function send(files) {
  if (!design.view) return complain("Wait until the design has opened, then drop that again.");
  for (const { id, status, retry } of own.values()) if (status === "refused" && !retry) own.delete(id);
  const { mostBytes, mostFiles } = design.view;
  const items = Map.groupBy(files, topName);
  for (const [name, some] of items) {
    if (bytesOf(some) <= mostBytes) continue;
    note(name, "refused", `is too large: ${megabytes(bytesOf(some))}, and the limit is ${megabytes(mostBytes)}`);
    items.delete(name);
  }
  const names = [...items.keys()];
  files = [...items.values()].flat();
  if (bytesOf(files) > mostBytes || files.length > mostFiles) {
    const limits = `${megabytes(mostBytes)} and ${mostFiles} files`;
    return note(names.length > 3 ? `${names.length} files` : names.join(", "), "refused", `one drop holds at most ${limits}`);
  }
  if (!files.length) return;

  const drop = newGesture();
  for (const name of names) note(name, "waiting", "sending…", drop);
  try {
    await ask("files", formOf(files, drop));
    forget(drop);
  } catch (error) {
    const cause = error instanceof Gone ? "the connection was lost" : error.message;
    const retry = () => {
      forget(drop);
      send(files);
    };
    forget(drop);
    for (const name of names) note(name, "refused", `did not arrive: ${cause}`, drop, retry);
  }
  refresh();
}

function forget(drop) {
  for (const verdict of own.values()) if (verdict.drop === drop) own.delete(verdict.id);
}

export function showVerdicts(view) {
  for (const { drop } of view.verdicts) forget(drop); // It did arrive, even if the answer was lost.
  keepChildren($("verdicts"), [...view.verdicts, ...own.values()], () => {
    const item = make("li");
    item.show = (verdict) => {
      item.className = verdict.status;
      refill(item, verdict, () => contents(verdict));
    };
    return item;
  });
}

function contents(verdict) {
  const { id, name, status, text, ways, link, retry } = verdict;
  const post = (action, body) => ask(`verdicts/${id}/${action}`, body).then(refresh, (error) => complain(error.message));
  const dismiss = () => (own.delete(id) ? reshow() : post("dismiss", {}));
  const close = make("button", { className: "bare", ariaLabel: "Dismiss", hidden: status === "waiting", onclick: dismiss }, "✕");
  const children = [make("div", { className: "top" }, make("span", {}, make("b", {}, name), `: ${text}`), close)];
  if (link) children.push(make("a", { href: `../${link}/` }, "Go to it"));
  if (retry) children.push(make("button", { onclick: retry }, "Send again"));
  if (!ways.length || status === "waiting") return children;

  const menu = (label, pairs, value) => {
    const options = pairs.map(([each, words]) => new Option(words, each, false, each === value));
    return [label, make("select", { ariaLabel: label }, ...options)];
  };
  const menus = [
    menu("Parts", ways.map((way) => [way, WAYS[way]]), verdict.options.way),
    menu("Up", AXES, verdict.options.up),
    menu("Front", AXES, verdict.options.front),
    menu("Object", OBJECTS, verdict.options.pick),
  ].slice(0, ways.includes("named") ? 4 : 1); // A photograph has no names, axes or objects.
  const again = () => {
    const [way, up, front, pick] = menus.map(([, select]) => select.value || null);
    post("again", { way, up, front, pick });
  };
  const rows = menus.flatMap(([label, select]) => [make("span", {}, label), select]);
  const fields = make("div", { className: "fields" }, ...rows, make("span"), make("button", { onclick: again }, "Read again"));
  return [...children, make("details", { open: status === "refused" }, make("summary", {}, "Options"), fields)];
}
