// "Follow live": a running session's new events, totals and sub-agents.

import { insert, part, POLL_MS } from "./loading.js";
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
  while (box.checked) {
    const end = list.querySelector(END);
    const content = end && (await part(end.dataset.follow ?? end.dataset.more));
    if (!content) return;
    const isQuiet = end.dataset.follow && !content.querySelector(".event");
    if (isQuiet) return;
    keepingAtEnd(() => insert(end, content));
    if (list.querySelector(":scope > [data-follow]")) return;
  }
}

// A sub-agent stands under its call. While the agent has not said which that is, it stands at the end.
function place(fresh) {
  const { child, startedBy } = fresh.dataset;
  const shown = transcript.querySelector(`[data-child="${CSS.escape(child)}"]`);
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
  for (const list of transcript.querySelectorAll(".subagent[open] > .events")) {
    if (list.querySelector(":scope > [data-follow]") || list.dataset.followed) {
      list.dataset.followed = "1";
      await catchUp(list);
    }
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
