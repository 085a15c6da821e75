// Dropped files. All go into one archive of their own, also those dropped while it is open.

import { ask, parsed, say } from "./loading.js";

const waiting = [];
let isSending = false;

// Returns the drop's address, or what went wrong.
async function send(file, drop) {
  say(`Reading ${file.name}…`);
  try {
    const address = `${drop ? `${drop}more` : "/drop"}?${new URLSearchParams({ name: file.name })}`;
    const reply = await ask(address, { method: "POST", body: file });
    return reply.ok ? await reply.json() : { failure: parsed(await reply.text()) };
  } catch {
    return { failure: `${file.name} could not be sent. If it is a folder, zip it first. ` };
  }
}

async function explore(files) {
  waiting.push(...files);
  if (isSending || !waiting.length) return;
  isSending = true;
  const { base } = document.body.dataset;
  const failures = document.createElement("div");
  let opened;
  while (waiting.length) {
    const { url, failure } = await send(waiting.shift(), opened ?? (base && `${base}/`));
    opened = url ?? opened;
    if (failure) failures.append(failure);
  }
  isSending = false;
  if (!opened) return say(failures);
  sessionStorage.unread = failures.textContent;
  location = opened;
}

if (sessionStorage.unread) say(sessionStorage.unread);
sessionStorage.removeItem("unread");

for (const kind of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(kind, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", kind === "dragover");
    if (kind === "drop") explore(event.dataTransfer.files);
  });
}
document.getElementById("file")?.addEventListener("change", ({ target }) => explore(target.files));
