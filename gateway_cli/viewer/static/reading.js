// The stretch of a session that is on the page, and going to any event in or beyond it.

import { changed, part, replaceEvent, say } from "./loading.js";

export const transcript = document.getElementById("transcript");
export const events = document.getElementById("events");

export const source = (name, query = {}) =>
  `${transcript.dataset.parts}/${name}/${transcript.dataset.segment}?${new URLSearchParams(query)}`;

export const loaded = () => [...events.querySelectorAll(":scope > .event")];

export const eventAt = (seq) => events.querySelector(`:scope > .event:is([data-first="${seq}"], [data-last="${seq}"])`);

const toolbarBottom = () => document.querySelector(".toolbar").getBoundingClientRect().bottom;

// A folded run's line stands for its first event.
export const shownAs = (event) => (event.hidden && event.previousElementSibling?.matches(".run") ? event.previousElementSibling : event);

export function isInSight(event) {
  const { top, bottom, height } = shownAs(event).getBoundingClientRect();
  return height > 0 && bottom > toolbarBottom() && top < innerHeight;
}

// Where the reader is: the event last gone to while it is in sight, or else the first in sight.
export function currentEvent() {
  const all = loaded();
  const chosen = [all.find((event) => event.contains(document.activeElement)), events.querySelector(":scope > .wanted")];
  return [...chosen, ...all].find((event) => event && isInSight(event));
}

// Moves take turns, so that two quick presses of a key go two steps.
let moves = Promise.resolve();
export const inTurn = (move) => (moves = moves.then(move).catch(reportError));

export function setAddress(values) {
  const address = new URL(location);
  for (const [name, value] of Object.entries(values)) {
    if (value) address.searchParams.set(name, value);
    else address.searchParams.delete(name);
  }
  history.replaceState(history.state, "", address);
}

export async function loadInstead(query) {
  const content = await part(source("events", query));
  if (!content) return false;
  events.replaceChildren(content);
  changed();
  return true;
}

export async function load(seq) {
  if (!eventAt(seq) && (await loadInstead({ near: seq }))) events.dispatchEvent(new Event("jumped"));
  return eventAt(seq);
}

export function show(event, takesFocus = true) {
  events.querySelectorAll(".wanted").forEach((one) => one.classList.remove("wanted"));
  event.classList.add("wanted");
  changed();
  event.tabIndex = -1;
  if (takesFocus) event.focus({ preventScroll: true });
  const isLarge = event.offsetHeight > innerHeight * 0.6;
  event.scrollIntoView({ block: isLarge || event.matches(".user") ? "start" : "center" });
}

// With `sought`, the event comes anew from the server: unfolded, and with all that can hold the text.
export async function goTo(seq, { sought = "", takesFocus = true } = {}) {
  let event = await load(seq);
  if (event && sought) {
    const fresh = (await part(source("entry", { at: seq, q: sought })))?.firstElementChild;
    event = eventAt(seq);
    if (fresh && event) event = replaceEvent(event, fresh);
  }
  if (!event) return null;
  show(event, takesFocus);
  setAddress({ at: String(seq), whole: "", child: "", before: "", end: "" });
  return event;
}

async function step({ step: by, sort }) {
  const from = currentEvent() ?? loaded()[0];
  if (!from) return;
  const query = { [by > 0 ? "after" : "before"]: from.dataset.first, limit: 1 };
  if (sort === "failure") query.failures = 1;
  const found = await part(source("outline", query));
  if (!found) return;
  const stop = found.querySelector("[data-seq]");
  say(stop ? null : `There is no ${by > 0 ? "later" : "earlier"} ${sort}.`);
  if (stop) await goTo(stop.dataset.seq);
}

export const toEnd = () => scrollTo(0, document.body.scrollHeight);

if (transcript) {
  const toolbar = document.querySelector(".toolbar");
  const measure = () => document.documentElement.style.setProperty("--toolbar", `${toolbar.offsetHeight}px`);
  measure();
  new ResizeObserver(measure).observe(toolbar);
  for (const button of toolbar.querySelectorAll("[data-step]")) {
    button.addEventListener("click", () => inTurn(() => step(button.dataset)));
  }
}
