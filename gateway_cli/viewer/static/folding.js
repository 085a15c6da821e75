// The conversation-only view: each run of tool calls, thinking and context becomes one line.

import { changed } from "./loading.js";
import { currentEvent, events, loaded, setAddress, shownAs } from "./reading.js";

const TOOLS_NAMED = 4;
const box = document.getElementById("conversation");
// A run's line, by its first event. It is kept, so that it keeps the focus while the run grows.
let lines = new Map();

const counted = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

function describe(run) {
  const tools = new Map();
  const calls = run.filter((event) => event.dataset.tool);
  for (const { dataset } of calls) tools.set(dataset.tool, (tools.get(dataset.tool) ?? 0) + 1);
  if (!calls.length) return [...new Set(run.map((event) => event.querySelector("summary b").textContent))].join(", ");
  const names = [...tools].sort((a, b) => b[1] - a[1]).map(([name, times]) => (times > 1 ? `${name} ×${times}` : name));
  if (names.length > TOOLS_NAMED) names.splice(TOOLS_NAMED, Infinity, "…");
  const failed = calls.filter((event) => event.querySelector(":scope > .folded > .failed")).length;
  return `${counted(calls.length, "tool call")}${failed ? `, ${failed} failed` : ""}: ${names.join(", ")}`;
}

function runs() {
  const found = [];
  let run = null;
  for (const event of loaded()) {
    if (!event.matches(".aside")) run = null;
    else if (run) run.push(event);
    else found.push((run = [event]));
  }
  return found;
}

function lineFor(run) {
  const line = lines.get(run[0]) ?? Object.assign(document.createElement("button"), { type: "button", className: "run" });
  const isOpen = run.some((event) => event.matches(".unfolded"));
  line.dataset.item = "";
  line.textContent = describe(run);
  line.ariaExpanded = String(isOpen);
  line.onclick = () => {
    run.forEach((event) => event.classList.toggle("unfolded", !isOpen));
    changed();
  };
  // The event that was gone to is shown even in a folded run.
  run.forEach((event) => (event.hidden = !isOpen && !event.matches(".wanted")));
  if (run[0].previousElementSibling !== line) run[0].before(line);
  return line;
}

function refold() {
  const next = new Map();
  if (box.checked) runs().forEach((run) => next.set(run[0], lineFor(run)));
  else events.querySelectorAll(":scope > .event[hidden]").forEach((event) => (event.hidden = false));
  for (const [first, line] of lines) {
    if (!next.has(first)) line.remove();
  }
  lines = next;
}

function keepViewInLinks() {
  for (const link of document.querySelectorAll("[data-keeps-view]")) {
    const address = new URL(link.href);
    address.searchParams.delete("view");
    if (box.checked) address.searchParams.set("view", "conversation");
    link.href = address;
  }
}

function switchView() {
  const anchor = currentEvent();
  const top = anchor && shownAs(anchor).getBoundingClientRect().top;
  changed();
  setAddress({ view: box.checked && "conversation" });
  keepViewInLinks();
  let shown = anchor;
  while (shown?.hidden) shown = shown.previousElementSibling;
  if (shown) scrollBy(0, shown.getBoundingClientRect().top - top);
}

if (box) {
  document.addEventListener("changed", refold);
  box.addEventListener("change", switchView);
  refold();
  keepViewInLinks();
}
