// "Follow live": a running session's new events, totals and sub-agents.

import { insert, part, POLL_MS, watchEnds } from "./loading.js";
import { extendOutline } from "./outline.js";
import { events, inTurn, loadInstead, setAddress, source, toEnd, transcript } from "./reading.js";

const box = document.getElementById("follow");
// After a backlog a list ends in a button, and otherwise in a marker.
const END = ":scope > :is([data-follow], [data-more]:not([data-upwards]))";

function keepingAtEnd(change) {
  const wasAtEnd = innerHeight + scrollY > document.body.scrollHeight - 150;
  change();
  if (wasAtEnd) toEnd();
}

async function catchUp(list) {
  let end = list.querySelector(END);
  while (end && box.checked) {
    const content = await part(end.dataset.follow ?? end.dataset.more);
    const isQuiet = end.dataset.follow && !content?.querySelector(".event");
    if (!content || isQuiet || !end.isConnected) break;
    // This loop loads the next page. Scrolling would load it too, and not keep to the end.
    const button = content.querySelector("[data-more]:not([data-upwards])");
    button?.setAttribute("data-waits", "");
    keepingAtEnd(() => insert(end, content));
    end = button;
  }
  if (end?.hasAttribute("data-waits")) {
    end.removeAttribute("data-waits");
    watchEnds();
  }
}

// A sub-agent stands under its call. While the agent has not said which that is, it stands at the end.
function place(fresh) {
  const { child, startedBy } = fresh.dataset;
  // Its call may have come with a second copy.
  const copies = [...transcript.querySelectorAll(`[data-child="${CSS.escape(child)}"]`)];
  const shown = copies.find((copy) => copy.open) ?? copies[0];
  copies.filter((copy) => copy !== shown).forEach((copy) => copy.remove());
  const summary = shown?.querySelector("summary");
  if (summary && summary.textContent !== fresh.querySelector("summary").textContent) {
    summary.replaceChildren(...fresh.querySelector("summary").childNodes);
  }
  const call = startedBy && events.querySelector(`:scope > [data-call="${CSS.escape(startedBy)}"] > .folded`);
  if (call && !call.contains(shown)) call.append(shown ?? fresh);
  else if (!shown && !startedBy) document.getElementById("newcomers").append(fresh);
}

async function refresh() {
  const live = await part(source("live"));
  if (!live) return;
  await catchUp(events);
  document.querySelector(".totals").replaceWith(live.querySelector(".totals"));
  keepingAtEnd(() => live.querySelectorAll(".subagent").forEach(place));
  await extendOutline();
  // Only those that were read to their end.
  for (const end of transcript.querySelectorAll(".subagent[open] > .events > [data-follow]")) {
    if (end.isConnected) await catchUp(end.parentElement);
  }
}

async function poll() {
  try {
    if (box.checked && !document.hidden) await refresh();
  } finally {
    setTimeout(poll, POLL_MS);
  }
}

async function start() {
  if (!events.querySelector(":scope > [data-follow]")) await loadInstead({ end: 1 });
  setAddress({ at: "", whole: "", child: "", before: "" });
  toEnd();
}

if (box) {
  box.addEventListener("change", () => {
    setAddress({ follow: box.checked && "1" });
    if (box.checked) inTurn(start);
  });
  // From a place far back, following would load all that lies between.
  events.addEventListener("jumped", () => box.checked && box.click());
  setTimeout(poll, POLL_MS);
}
