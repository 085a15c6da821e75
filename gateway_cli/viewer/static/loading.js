// Fetches parts of pages. The server has escaped them, and nothing here builds HTML from text.

const TYPING_MS = 120;
export const POLL_MS = 1500;
const LONGEST_FEED = 200;
const STOPPED = "The viewer does not answer. Run “threadline ui”, and open the address that it prints.";

export function say(content) {
  document.getElementById("status").replaceChildren(...(content ? [content] : []));
}

export function parsed(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}

export async function ask(url, options) {
  const send = () => fetch(url, { ...options, headers: { Authorization: `Bearer ${localStorage.token}` } });
  const reply = await send();
  // The viewer may have been restarted since this page opened.
  return reply.status === 401 && (await renewToken()) ? send() : reply;
}

let hasFailed = false;

// Null after a failure, which is shown until the next success. Another's message stays.
export async function part(url, signal) {
  try {
    const reply = await ask(url, { signal });
    const html = reply.status === 401 ? STOPPED : await reply.text();
    if (!reply.ok || hasFailed) say(reply.ok ? null : parsed(html));
    hasFailed = !reply.ok;
    return reply.ok ? parsed(html) : null;
  } catch (error) {
    if (error.name === "AbortError") return null;
    hasFailed = true;
    say(STOPPED);
    return null;
  }
}

for (const form of document.querySelectorAll("form[data-live]")) {
  const target = document.getElementById(form.dataset.into);
  let timer, running;
  const update = async () => {
    running?.abort();
    const mine = (running = new AbortController());
    const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    target.ariaBusy = "true";
    const content = await part(`${form.dataset.live}?${query}`, mine.signal);
    if (mine !== running) return;
    target.ariaBusy = "false";
    if (content) target.replaceChildren(content);
    if (form.hasAttribute("action")) history.replaceState(history.state, "", `${form.action}${query.size ? `?${query}` : ""}`);
    watchEnds();
  };
  form.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(update, TYPING_MS);
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    update();
  });
}

for (const form of document.querySelectorAll("form[data-submits]")) {
  form.addEventListener("change", (event) => {
    if (event.target.matches("select, [type=checkbox]")) form.submit();
  });
}

// Tells the other scripts that the page's events or lists have changed.
export function changed() {
  document.dispatchEvent(new Event("changed"));
  if (isWatching) watchEnds();
}

// The new form of an event keeps what the reader did with the old one.
export function replaceEvent(old, fresh) {
  fresh.classList.add(...old.classList);
  if (old.querySelector("details")?.open) fresh.querySelector("details")?.setAttribute("open", "");
  for (const child of old.querySelectorAll(":scope > .folded > .subagent")) {
    fresh.querySelector(`[data-child="${CSS.escape(child.dataset.child)}"]`)?.replaceWith(child);
  }
  const hadFocus = old.contains(document.activeElement);
  old.replaceWith(fresh);
  if (hadFocus) Object.assign(fresh, { tabIndex: -1 }).focus({ preventScroll: true });
  return fresh;
}

// A call comes with its result, so both pages hold it when an edge lies between the two. It stays once,
// at the earlier place.
export function insert(place, content) {
  if (!place.isConnected) return;
  const shown = new Map([...place.parentElement.querySelectorAll(":scope > .event")].map((one) => [one.dataset.first, one]));
  for (const event of [...content.children].filter((child) => child.matches(".event"))) {
    const same = shown.get(event.dataset.first);
    if (!same) continue;
    if (place.matches("[data-upwards]")) event.replaceWith(same);
    else if (same.dataset.first === same.dataset.last && event.dataset.first !== event.dataset.last) replaceEvent(same, event);
    else event.remove();
  }
  place.replaceWith(content);
  changed();
}

// Inserts above what is being read, which stays where it is on the screen.
function insertAbove(place, content) {
  const scroller = place.closest("#outline, .side > .events");
  const edge = scroller?.getBoundingClientRect().top ?? 0;
  const moving = new Set([...content.children].map((one) => one.dataset.first).filter(Boolean));
  const steady = [...place.parentElement.children].filter(
    (one) => one !== place && one.offsetHeight && !one.matches(".run") && !moving.has(one.dataset.first),
  );
  const anchor = steady.find((one) => one.getBoundingClientRect().bottom > edge) ?? steady.at(-1);
  const top = anchor?.getBoundingClientRect().top;
  insert(place, content);
  if (anchor) (scroller ?? window).scrollBy(0, anchor.getBoundingClientRect().top - top);
}

async function fetchMore(button) {
  const label = button.textContent;
  Object.assign(button, { disabled: true, textContent: "Loading…" });
  const content = await part(button.dataset.more);
  const place = button.closest("li") ?? button;
  if (!content) {
    Object.assign(button, { disabled: false, textContent: label });
    loads.delete(button);
  } else if (place.isConnected && "upwards" in button.dataset) {
    insertAbove(place, content);
  } else {
    insert(place, content);
  }
  return Boolean(content);
}

const loads = new WeakMap();

// Resolves to whether it came. A button loads once, however many ask.
export function loadMore(button) {
  if (!loads.has(button)) loads.set(button, fetchMore(button));
  return loads.get(button);
}

// Further pages come as they near the screen.
const ends = new IntersectionObserver(
  (seen) => seen.filter((one) => one.isIntersecting).forEach((one) => loadMore(one.target)),
  { rootMargin: "400px" },
);
// A transcript is watched only once it has been scrolled to its place.
let isWatching = false;

export function watchEnds() {
  isWatching = true;
  document.querySelectorAll("[data-more]:not([data-waits])").forEach((button) => ends.observe(button));
}

async function showAll(link) {
  const event = link.closest(".event");
  const fresh = (await part(link.dataset.whole))?.firstElementChild;
  if (!fresh || !event.isConnected) return;
  const { top } = event.getBoundingClientRect();
  fresh.classList.remove("wanted");
  replaceEvent(event, fresh);
  changed();
  scrollBy(0, fresh.getBoundingClientRect().top - top);
}

document.addEventListener("click", (click) => {
  const { target } = click;
  if (target.matches("[data-more]")) loadMore(target);
  if (target.matches("[data-whole]") && !click.ctrlKey && !click.metaKey) {
    click.preventDefault();
    showAll(target);
  }
});

async function fetchSubagent(fold) {
  const events = fold.querySelector(".events");
  events.textContent = "Loading…";
  const content = await part(fold.dataset.load);
  if (!content) loads.delete(fold);
  events.replaceChildren(content ?? "It could not be loaded. Fold it and try again.");
  changed();
}

export function unfold(fold) {
  if (!loads.has(fold)) loads.set(fold, fetchSubagent(fold));
  return loads.get(fold);
}

document.addEventListener("toggle", ({ target }) => target.dataset?.load && target.open && unfold(target), true);

const feed = document.getElementById("feed");

async function pollFeed() {
  const marker = feed.querySelector(":scope > [data-follow]");
  const content = marker && !document.hidden && (await part(marker.dataset.follow));
  if (content) insert(marker, content);
  while (feed.childElementCount > LONGEST_FEED) feed.lastElementChild.remove();
  setTimeout(pollFeed, POLL_MS);
}

if (feed) setTimeout(pollFeed, POLL_MS);
if (!document.getElementById("transcript")) watchEnds();
