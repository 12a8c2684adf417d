// The design as the server last described it, and the queue that keeps this tab's edits in order.

import { ask, Gone, listen, request } from "./connection.js";
import { $, complain, make } from "./dom.js";

export const design = { view: null, isWorking: false };

const waiting = [];
let watcher = null;
let lastTried = null;

/** Sends an edit. It replaces a waiting one of the same gesture, so that a slider never lags behind. */
export function edit(type, fields = {}) {
  if (fields.gesture && waiting.at(-1)?.gesture === fields.gesture) waiting.pop();
  add({ gesture: fields.gesture, isEdit: true, run: () => ask("edits", { type, ...fields }) });
}

export function refresh() {
  if (!waiting.some((job) => job.isRefresh)) add({ isRefresh: true, run: () => ask("view") });
}

/** Downloads a file, once the edits before it are made. A zip gets that suffix too. */
export function download(url, suffix) {
  async function run() {
    $("status").textContent = "Writing…";
    const blob = await (await request(url)).blob();
    const name = `${design.view.title}.${suffix}${blob.type === "application/zip" ? ".zip" : ""}`;
    const link = make("a", { href: URL.createObjectURL(blob), download: name });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  }
  add({ run });
}

/** Shows the last view again, after a change that only this tab knows of. */
export async function reshow() {
  try {
    if (design.view) await watcher(design.view, !waiting.length);
  } catch (error) {
    if (!(error instanceof Gone || error.status === 404)) throw error;
    design.view.revision = null; // A mesh did not arrive, so the next look at the server asks again.
  }
}

/** Calls `show(view, isSettled)` with each new view. Until it is settled, more edits are on their way. */
export function start(show) {
  watcher = show;
  addEventListener("beforeunload", (event) => waiting.some((job) => job.isEdit) && event.preventDefault());
  listen("revision", (revision) => {
    if (design.isWorking || revision === design.view?.revision || revision === lastTried) return;
    lastTried = revision; // A design that cannot be shown is not asked for again and again.
    refresh();
  });
}

async function add(job) {
  waiting.push(job);
  if (design.isWorking) return;
  design.isWorking = true;
  while ((job = waiting.shift())) {
    if (design.view) $("status").textContent = "Working…";
    try {
      design.view = (await job.run()) ?? design.view;
      lastTried = null;
      if (!job.isRefresh) complain();
    } catch (error) {
      if (error instanceof Gone) lastTried = null;
      complain(error.message + (error instanceof Gone && job.isEdit ? " Check your last edit." : ""));
    }
    await reshow().catch((error) => {
      complain(`The view could not be drawn: ${error.message}`);
      reportError(error);
    });
  }
  design.isWorking = false;
  $("status").textContent = design.view ? "Saved" : "";
}
