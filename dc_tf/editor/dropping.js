// Hands files that are dropped anywhere on the page to viser's upload button, one after another.
// The server defines MOST_BYTES. This runs again on each connection, so it assigns handlers and adds none.

const veil = document.getElementById("veil") ?? document.body.appendChild(document.createElement("div"));
veil.id = "veil";
veil.style.cssText = `display: none; position: fixed; inset: 0; z-index: 1000; place-items: center; padding: 2em;
  border: 4px dashed #1f6aa8; background: #fffd; color: #1f6aa8; font: 1.6rem sans-serif`;

function say(text) {
  veil.textContent = text;
  veil.style.display = text ? "grid" : "none";
}
veil.ondragleave = veil.onclick = () => say("");

function refuse(cause) {
  say(`${cause}. Click to go on.`);
}

window.ondragenter = window.ondragover = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  if (event.type === "dragenter") say("Drop shapes or an image");
};

window.ondrop = async (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault(); // Or the browser would leave the page to show the file.
  say("");
  for (const file of [...event.dataTransfer.files]) {
    const input = document.querySelector("input[type=file]");
    if (!input) return refuse("Files can come in only while the panel is open");
    const one = new DataTransfer();
    one.items.add(file);
    input.files = one.files;
    for (const type of ["input", "change"]) input.dispatchEvent(new Event(type, { bubbles: true }));
    // The button holds one file at a time, and is disabled until the server has it.
    do await new Promise((wake) => setTimeout(wake, 100));
    while (input.isConnected && input.nextElementSibling.disabled);
  }
};

// For the button too. viser sends on the change event that follows, and the server would hold it all in memory.
window.oninput = ({ target }) => {
  const file = target.files?.[0];
  if (!(file?.size > MOST_BYTES)) return;
  target.addEventListener("change", (event) => event.stopPropagation(), { once: true });
  refuse(`${file.name} is too large: the most is ${MOST_BYTES / 2 ** 20} MiB`);
};
