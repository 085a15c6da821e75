// Where a page opens: at the event in its address, or, after Back or a reload, where it was left.
// The browser cannot do this itself, since what was loaded on scrolling is gone when it returns.

import { countSought, revealSought } from "./finding.js";
import { changed, loadMore, unfold, watchEnds } from "./loading.js";
import { eventAt, events, inTurn, isInSight, load, loaded, show, shownAs, toEnd, transcript } from "./reading.js";

const FOLDS_KEPT = 60;
const results = document.getElementById("results");
const rows = () => [...results.querySelectorAll(".row")];
const topOf = (element) => element.getBoundingClientRect().top;
const foldsOf = (event) => [...event.querySelectorAll(":scope > details, :scope > .folded > details")];

function placeInTranscript() {
  const all = loaded();
  const event = all.find(isInSight);
  if (!event || !scrollY) return null;
  const folds = {};
  const at = all.indexOf(event);
  for (const one of all.slice(Math.max(at - FOLDS_KEPT, 0), at + FOLDS_KEPT)) {
    folds[one.dataset.first] = { open: foldsOf(one).map((fold) => fold.open), inOpenRun: one.matches(".unfolded") };
  }
  return { seq: event.dataset.first, top: topOf(shownAs(event)), folds };
}

async function returnToTranscript({ seq, top, folds }) {
  if (!(await load(seq))) return;
  const opening = [];
  for (const event of loaded()) {
    const { open = [], inOpenRun = false } = folds[event.dataset.first] ?? {};
    event.classList.toggle("unfolded", inOpenRun);
    foldsOf(event).forEach((fold, at) => {
      fold.open = open[at] ?? fold.open;
      if (fold.open && fold.dataset.load) opening.push(unfold(fold));
    });
  }
  await Promise.all(opening);
  changed();
  const settle = () => {
    let shown = eventAt(seq);
    while (shown?.hidden) shown = shown.previousElementSibling;
    if (shown) scrollBy(0, topOf(shown) - top);
    return !shown || Math.abs(topOf(shown) - top) < 1;
  };
  // The page may still be too short to scroll that far.
  while (!settle()) {
    const later = events.querySelector(":scope > [data-more]:not([data-upwards])");
    if (!later || !(await loadMore(later))) break;
  }
}

function placeInResults() {
  const all = rows();
  const row = all.findIndex((one) => one.getBoundingClientRect().bottom > 0);
  if (row < 0 || !scrollY) return null;
  return { row, top: topOf(all[row]), count: all.length, focused: all.findIndex((one) => one.contains(document.activeElement)) };
}

async function returnToResults({ row, top, count, focused }) {
  while (rows().length < count) {
    const more = results.querySelector("[data-more]");
    if (!more || !(await loadMore(more))) break;
  }
  const [first, chosen] = [rows()[row], rows()[focused]];
  if (chosen) Object.assign(chosen, { tabIndex: -1 }).focus({ preventScroll: true });
  if (first) scrollBy(0, topOf(first) - top);
}

function openAsAddressed(asked, seq) {
  const wanted = events.querySelector(":scope > .wanted");
  if (wanted) {
    show(wanted);
    revealSought(seq);
  } else if (["end", "before", "follow"].some((name) => asked.has(name))) {
    toEnd();
  }
}

// Names this entry of the browser's history, since two entries may have one address.
function entryKey() {
  if (window.navigation?.currentEntry) return `place ${navigation.currentEntry.key}`;
  if (!history.state?.entry) history.replaceState({ ...history.state, entry: `place ${Math.random()}` }, "");
  return history.state.entry;
}

function keepPlace(find) {
  addEventListener("pagehide", () => sessionStorage.setItem(key, JSON.stringify(find())));
}

const key = (transcript || results) && entryKey();
const place = key && JSON.parse(sessionStorage.getItem(key));
if (transcript || results) history.scrollRestoration = "manual";
if (transcript) {
  const asked = new URLSearchParams(location.search);
  const seq = Number(asked.get("at") ?? NaN);
  if (place) inTurn(() => returnToTranscript(place));
  else openAsAddressed(asked, seq);
  inTurn(() => {
    keepPlace(placeInTranscript);
    watchEnds();
    return countSought(seq);
  });
} else if (results) {
  (place ? returnToResults(place) : Promise.resolve()).then(() => keepPlace(placeInResults));
}
