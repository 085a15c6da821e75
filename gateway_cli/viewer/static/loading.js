// Fetches parts of pages. The server has escaped them, and nothing here builds HTML from text.

const TYPING_MS = 120;
const POLL_MS = 1500;
const LONGEST_FEED = 200;
const STOPPED = "The viewer does not answer. Run `threadline ui`, and open the address that it prints.";

export function say(content) {
  document.getElementById("status").replaceChildren(...(content ? [content] : []));
}

export function parsed(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}

// Null after a failure, which is then shown.
async function part(url, signal) {
  try {
    const reply = await fetch(url, { signal });
    const html = await reply.text();
    say(reply.ok ? null : parsed(html));
    return reply.ok ? parsed(html) : null;
  } catch (error) {
    if (error.name !== "AbortError") say(STOPPED);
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
    if (form.hasAttribute("action")) history.replaceState(null, "", `${form.action}${query.size ? `?${query}` : ""}`);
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

async function loadMore(button) {
  if (button.disabled) return;
  const place = button.closest("li") ?? button;
  const [label, anchor] = [button.textContent, place.nextElementSibling];
  Object.assign(button, { disabled: true, textContent: "Loading…" });
  const content = await part(button.dataset.more);
  if (!content) return Object.assign(button, { disabled: false, textContent: label });
  const top = anchor?.getBoundingClientRect().top;
  place.replaceWith(content);
  if ("upwards" in button.dataset && anchor) scrollBy(0, anchor.getBoundingClientRect().top - top);
  watchEnds();
}

// Later pages come as they near the screen. Earlier ones wait for a click, or opening a page would move it.
const ends = new IntersectionObserver(
  (seen) => seen.filter((one) => one.isIntersecting).forEach((one) => loadMore(one.target)),
  { rootMargin: "400px" },
);

function watchEnds() {
  document.querySelectorAll("[data-more]:not([data-upwards])").forEach((button) => ends.observe(button));
}

document.addEventListener("click", (event) => {
  if (event.target.matches("[data-more]")) loadMore(event.target);
});

document.addEventListener(
  "toggle",
  async ({ target }) => {
    const events = target.dataset?.load && target.querySelector(".events");
    if (!events || !target.open || events.childElementCount) return;
    events.textContent = "Loading…";
    events.replaceChildren((await part(target.dataset.load)) ?? "It could not be loaded. Fold it and try again.");
    watchEnds();
  },
  true,
);

const follow = document.getElementById("follow");
const feed = document.getElementById("feed");
const toEnd = () => scrollTo(0, document.body.scrollHeight);

async function poll() {
  const marker = (feed || follow.checked) && document.querySelector(":is(#feed, #events) > [data-follow]");
  const content = marker && !document.hidden && (await part(marker.dataset.follow));
  if (content) {
    const wasAtEnd = innerHeight + scrollY > document.body.scrollHeight - 150;
    marker.replaceWith(content);
    while (feed?.childElementCount > LONGEST_FEED) feed.lastElementChild.remove();
    if (follow && wasAtEnd) toEnd();
    watchEnds();
  }
  setTimeout(poll, POLL_MS);
}

follow?.addEventListener("change", () => {
  if (!follow.checked) return;
  if (document.querySelector("#events > [data-follow]")) toEnd();
  else location.search = "?end=1&follow=1";
});
if (follow || feed) setTimeout(poll, POLL_MS);

const asked = new URLSearchParams(location.search);
const wanted = document.querySelector(".event.wanted");
if (wanted) {
  wanted.tabIndex = -1;
  wanted.focus({ preventScroll: true });
  wanted.scrollIntoView({ block: wanted.offsetHeight > innerHeight * 0.8 ? "start" : "center" });
} else if (follow && (asked.has("end") || asked.has("before"))) {
  toEnd();
}
// What lay before a seam is shown alone, until the rest is asked for.
if (!(follow && asked.has("before"))) watchEnds();
