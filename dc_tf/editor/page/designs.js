// The list of designs.

import { ask, listen, request } from "./connection.js";
import { $, complain, make, refill } from "./dom.js";
import { formOf, onChoice, onDrop } from "./dropping.js";

const deleted = new Map(); // Those deleted from this page stay in the list, so that they can be restored.

function show({ designs, categories, folder }) {
  $("place").textContent = `Each saves itself as you work, in ${folder}`;
  refill($("categories"), categories, () =>
    [...categories, null].map((category) => {
      const onclick = attempt(async () => go(await ask("designs", { category })));
      return make("button", { onclick }, category ?? "anything, with no model");
    }),
  );
  const all = [...designs.filter(({ id }) => !deleted.has(id)), ...deleted.values()];
  all.sort((a, b) => b.changed - a.changed);
  refill($("designs"), [all, [...deleted.keys()]], () => all.map(row));
}

function row(entry) {
  const isDeleted = deleted.has(entry.id);
  const when = new Date(1000 * entry.changed).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const onclick = attempt(async () => {
    await request(`designs/${entry.id}/${isDeleted ? "restore" : "delete"}`, {});
    if (!deleted.delete(entry.id)) deleted.set(entry.id, entry);
    show(await ask("designs"));
  });
  return make(
    "li",
    {},
    make(isDeleted ? "s" : "a", { className: "name title", href: `designs/${entry.id}/` }, entry.title),
    make("span", { className: "name faint" }, `${when} · ${entry.summary}`),
    make("button", { onclick }, isDeleted ? "Restore" : "Delete"),
  );
}

const go = ({ id }) => location.assign(`designs/${id}/`);

const attempt = (action) => () => action().then(() => complain(), (error) => complain(error.message));

/** Opens saved designs, and starts one for each category among the other files. */
async function open(files) {
  const ids = new Set();
  const refusals = [];
  const saved = files.filter(({ path }) => path.toLowerCase().endsWith(".dctf"));
  const others = files.filter((each) => !saved.includes(each));
  complain();
  $("reading").hidden = false;
  for (const { path, file } of saved) {
    await ask("designs/open", file).then(
      ({ id }) => ids.add(id),
      (error) => refusals.push(`${path}: ${error.message}`),
    );
  }
  const failed = (error) => [{ name: "The files", text: error.message }];
  for (const { name, status, text, link } of others.length ? await ask("files", formOf(others)).catch(failed) : []) {
    if (link) ids.add(link);
    else if (status !== "added") refusals.push(`${name}: ${text}`);
  }
  $("reading").hidden = true;
  complain(refusals.join("\n"));
  if (ids.size === 1 && !refusals.length) go({ id: [...ids][0] });
}

onDrop(open);
onChoice($("open"), $("saved"), open);
onChoice($("choose"), $("files"), open);
listen("designs", show);
