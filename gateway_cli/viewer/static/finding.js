// Find in a session: a count, and stepping through the matches in reading order.

import { part } from "./loading.js";
import { mark, reveal } from "./marking.js";
import { currentEvent, eventAt, events, goTo, inTurn, loaded, setAddress, source } from "./reading.js";

const TYPING_MS = 250;
const form = document.getElementById("find");
const status = document.getElementById("found");
const typed = () => form.elements.q.value.trim();
let sought = "";
let seqs = [];
let position = -1;
// The size of the session when it was searched.
let searchedAt;
let timer;

const size = () => document.querySelector(".totals").textContent;
const remark = () => mark(typed(), loaded(), events.querySelector(":scope > .wanted"));

// Marks the text, and brings into view its first mark in this event: the call's or the result's.
export function revealSought(seq) {
  const marks = remark();
  const isResult = eventAt(seq)?.dataset.first !== String(seq);
  const own = marks.find((range) => Boolean(range.startContainer.parentElement.closest(".output, .diff")) === isResult);
  if (marks.length) reveal(own ?? marks[0]);
}

function setPosition(next) {
  position = next;
  status.querySelector("[data-position]")?.replaceChildren(position < 0 ? "" : `${position + 1} of `);
}

async function count(text) {
  const [at, searched] = [seqs[position], size()];
  const content = text ? await part(source("found", { q: text })) : new DocumentFragment();
  if (!content) return false;
  seqs = content.firstElementChild?.dataset.seqs.match(/\d+/g)?.map(Number) ?? [];
  status.replaceChildren(content);
  setPosition(text === sought ? seqs.indexOf(at) : -1);
  [sought, searchedAt] = [text, searched];
  return true;
}

// The first match from the reader's place, in one direction. It wraps around.
function nearest(by) {
  const here = +(currentEvent()?.dataset.first ?? 0);
  if (by < 0) return seqs.findLastIndex((seq) => seq < here);
  return Math.max(seqs.findIndex((seq) => seq >= here), 0);
}

async function step(by) {
  const text = typed();
  if ((text !== sought || searchedAt !== size()) && !(await count(text))) return;
  if (text !== typed()) return;
  setAddress({ q: text });
  if (!seqs.length) return remark();
  const next = position < 0 ? nearest(by) : position + by;
  setPosition((next + seqs.length) % seqs.length);
  await goTo(seqs[position], { sought, takesFocus: document.activeElement !== form.elements.q });
  revealSought(seqs[position]);
}

// Counts the text that the page was opened with, and stays where it is.
export async function countSought(seq) {
  if (!typed() || !(await count(typed()))) return;
  setPosition(seqs.indexOf(seq));
  remark();
}

function move(by) {
  clearTimeout(timer);
  inTurn(() => step(by));
}

if (form) {
  form.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => inTurn(() => typed() !== sought && step(1)), TYPING_MS);
  });
  form.elements.q.addEventListener("keydown", (press) => {
    if (press.key !== "Enter" || press.isComposing) return;
    press.preventDefault();
    move(press.shiftKey ? -1 : 1);
  });
  form.addEventListener("submit", (submit) => submit.preventDefault());
  for (const button of form.querySelectorAll("[data-match]")) {
    button.addEventListener("click", () => move(+button.dataset.match));
  }
  document.addEventListener("changed", () => typed() && remark());
}
