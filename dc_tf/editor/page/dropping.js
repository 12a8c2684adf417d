// Files and folders that are dropped anywhere on the page.

import { $, complain } from "./dom.js";

/** Calls `receive([{path, file}])`, where a path leads from the dropped folder, if there is one. */
export function onDrop(receive) {
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  let depth = 0;
  const veil = (newDepth) => ($("veil").hidden = !(depth = Math.max(newDepth, 0)));
  addEventListener("dragenter", (event) => hasFiles(event) && veil(depth + 1));
  addEventListener("dragleave", () => veil(depth - 1));
  addEventListener("dragover", (event) => hasFiles(event) && event.preventDefault());
  addEventListener("drop", async (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    veil(0);
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
    const found = items.map((item) => {
      const entry = item.webkitGetAsEntry();
      return entry?.isDirectory ? filesOf(entry) : [named(item.getAsFile())];
    });
    try {
      const files = (await Promise.all(found)).flat();
      if (files.length) receive(files);
      else complain("That folder is empty.");
    } catch (error) {
      complain(`The browser could not read what was dropped: ${error.message}`);
    }
  });
}

/** The same for the files that are chosen in a file input. */
export function onChoice(button, input, receive) {
  button.onclick = () => input.click();
  input.onchange = () => {
    if (input.files.length) receive([...input.files].map(named));
    input.value = "";
  };
}

/** The files as the server takes them. Their verdicts will name the `drop`. */
export function formOf(files, drop = "") {
  const form = new FormData();
  form.append("drop", drop);
  form.append("paths", JSON.stringify(files.map(({ path }) => path)));
  for (const { file } of files) form.append("files", file, "file");
  return form;
}

const named = (file) => ({ path: file.webkitRelativePath || file.name, file });

async function filesOf(entry) {
  if (entry.isFile) return [{ path: entry.fullPath.slice(1), file: await new Promise(entry.file.bind(entry)) }];
  const reader = entry.createReader();
  const files = [];
  for (let batch; (batch = await new Promise(reader.readEntries.bind(reader))).length; ) {
    for (const child of batch) if (!child.name.startsWith(".")) files.push(...(await filesOf(child)));
  }
  return files;
}
