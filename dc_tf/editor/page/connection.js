// Requests to the editor's server, and the notice for when it is gone.

import { $ } from "./dom.js";

const BEAT = 1000; // Milliseconds between looks at the server.
const PATIENCE = 15000;

export class Gone extends Error {}

/** The response, or an Error with the server's reason. A body that is a plain object goes as JSON. */
export async function request(url, body, signal) {
  const json = body?.constructor === Object;
  const sending = body && {
    method: "POST",
    body: json ? JSON.stringify(body) : body,
    headers: json ? { "Content-Type": "application/json" } : {},
  };
  let response;
  try {
    response = await fetch(url, { ...sending, signal });
  } catch {
    throw new Gone("The connection to the editor’s server was lost.");
  }
  if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
  return response;
}

export const ask = async (url, body) => (await request(url, body)).json();

/** Calls `heard(answer)` with the JSON at `url` every second. While that fails, the page says so and is locked. */
export function listen(url, heard) {
  async function look() {
    let answer;
    try {
      answer = await (await request(url, null, AbortSignal.timeout(PATIENCE))).json();
      lock("");
    } catch (error) {
      const advice = "Your work is saved. Start dc-tf edit again, and this page will carry on.";
      lock(error.status ? error.message : `The editor’s server is gone. ${advice}`);
    }
    if (answer !== undefined) heard(answer);
  }
  (async () => {
    for (;;) {
      if (!document.hidden) await look();
      await new Promise((resolve) => setTimeout(resolve, BEAT));
    }
  })();
}

function lock(message) {
  if ($("gone").textContent === message) return;
  Object.assign($("gone"), { textContent: message, hidden: !message });
  for (const area of document.querySelectorAll("body > :is(header, aside, main)")) area.inert = Boolean(message);
}
