// The list of prompts beside a transcript, which keeps up with the reader.

import { changed, part } from "./loading.js";
import { currentEvent, goTo, inTurn, source } from "./reading.js";

const SETTLE_MS = 80;
const outline = document.getElementById("outline");
const opener = document.getElementById("show-outline");
const items = () => [...outline.querySelectorAll("[data-seq]")];
let timer;
let askedAround;

function lacks(seq) {
  const all = items();
  if (outline.querySelector("[data-upwards]") && seq < +all[0].dataset.seq) return true;
  return Boolean(outline.querySelector("[data-more]:not([data-upwards])")) && seq > +all.at(-1).dataset.seq;
}

async function markCurrent() {
  const seq = +currentEvent()?.dataset.first;
  if (Number.isNaN(seq)) return;
  if (lacks(seq) && askedAround !== seq) {
    askedAround = seq;
    const content = await part(source("outline", { around: seq }));
    if (content && askedAround === seq) {
      outline.firstElementChild.replaceChildren(content);
      changed();
    }
  }
  const link = items().findLast((item) => +item.dataset.seq <= seq)?.firstElementChild;
  if (link?.hasAttribute("aria-current")) return;
  outline.querySelector("[aria-current]")?.removeAttribute("aria-current");
  link?.setAttribute("aria-current", "true");
  centre();
}

// Not scrollIntoView, which would move the page too.
function centre() {
  const seen = outline.querySelector("[aria-current]")?.getBoundingClientRect();
  const { top, bottom, height } = outline.getBoundingClientRect();
  if (seen && (seen.top < top || seen.bottom > Math.min(bottom, innerHeight))) outline.scrollBy(0, seen.top - top - height / 3);
}

// Adds the prompts of a running session, unless a button still stands for the later ones.
export async function extendOutline() {
  const last = items().at(-1);
  if (last?.nextElementSibling) return;
  const content = await part(source("outline", last ? { after: last.dataset.seq } : {}));
  if (!content?.childElementCount || items().at(-1) !== last) return;
  outline.firstElementChild.append(content);
  changed();
}

function setOpen(isOpen) {
  opener.ariaExpanded = String(isOpen);
  outline.classList.toggle("open", isOpen);
  centre();
}

if (outline) {
  const soon = () => {
    clearTimeout(timer);
    timer = setTimeout(markCurrent, SETTLE_MS);
  };
  addEventListener("scroll", soon);
  document.addEventListener("focusin", ({ target }) => target.closest?.(".event") && soon());
  markCurrent();
  opener.addEventListener("click", () => setOpen(!outline.matches(".open")));
  outline.addEventListener("click", (click) => {
    const item = click.target.closest("[data-seq]");
    if (!item || click.ctrlKey || click.metaKey || click.shiftKey) return;
    click.preventDefault();
    setOpen(false);
    inTurn(() => goTo(item.dataset.seq));
  });
}
