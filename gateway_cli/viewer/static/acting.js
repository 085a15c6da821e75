// Copying a command, picking spans, and dropping a file.

import { ask, parsed, say } from "./loading.js";

const tray = document.getElementById("tray");
// Picks outlast the page, since they come from several sessions.
const stored = () => JSON.parse(localStorage.picks ?? '{"spans": [], "open": null}');

function element(tag, text, properties = {}) {
  return Object.assign(document.createElement(tag), { textContent: text, ...properties });
}

function keep(picks) {
  localStorage.picks = JSON.stringify(picks);
  const { spans, open } = picks;
  const href = `/splice?${new URLSearchParams(spans.map((span) => ["span", span]))}`;
  const clear = element("button", "Clear", { onclick: () => keep({ spans: [], open: null }) });
  tray.hidden = (!spans.length && !open) || location.pathname === "/splice";
  tray.replaceChildren(
    element("span", open ? `From #${open.first}. Now press ✂ on the last event.` : `Spans picked: ${spans.length}`),
    ...(spans.length ? [element("a", "Splice them", { href, className: "button" })] : []),
    clear,
  );
  if (!open) document.querySelectorAll(".picked").forEach((event) => event.classList.remove("picked"));
}

function pick(event) {
  const { spans, open } = stored();
  const { session, first, last } = event.dataset;
  if (open?.session !== session) {
    event.classList.add("picked");
    return keep({ spans, open: { session, first, last } });
  }
  const span = `${session}:${Math.min(open.first, first)}..${Math.max(open.last, last)}`;
  keep({ spans: [...spans, span], open: null });
}

document.addEventListener("click", async ({ target }) => {
  if (target.matches("[data-pick]")) pick(target.closest(".event"));
  if (target.matches("[data-copy]")) {
    const text = target.previousElementSibling;
    try {
      await navigator.clipboard.writeText(text.textContent);
      target.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(text);
      say("The browser did not allow copying. The text is selected for you.");
    }
  }
});
keep(document.querySelector("[data-spliced]") ? { spans: [], open: null } : stored());

async function explore(file) {
  if (!file) return;
  say(`Reading ${file.name}…`);
  try {
    const reply = await ask(`/drop?${new URLSearchParams({ name: file.name })}`, { method: "POST", body: file });
    if (reply.ok) location = (await reply.json()).url;
    else say(parsed(await reply.text()));
  } catch {
    say(`${file.name} could not be sent. If it is a folder, zip it first.`);
  }
}

for (const kind of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(kind, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", kind === "dragover");
    if (kind === "drop") explore(event.dataTransfer.files[0]);
  });
}
document.getElementById("file")?.addEventListener("change", ({ target }) => explore(target.files[0]));
