// Copying a command, and picking spans.

import { say } from "./loading.js";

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

// A pick leaves the tray once it has been spliced, or its session has left the archive.
const spent = [...document.querySelectorAll("[data-gone]")].map((row) => row.dataset.gone);
if (document.querySelector("[data-spliced]")) {
  spent.push(...[...document.querySelectorAll("[name=span]:checked")].map((box) => box.value));
}
keep({ ...stored(), spans: stored().spans.filter((span) => !spent.includes(span)) });
