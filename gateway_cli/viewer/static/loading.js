// Fetches parts of pages. The server has escaped them, and nothing here builds HTML from text.

const TYPING_MS = 120;
const POLL_MS = 1500;
const LONGEST_FEED = 200;
const MOST_MARKS = 200;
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
async function part(url, signal) {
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
  if (target.id === "found") {
    // The list covers the transcript, so it is open only from entering the box until Escape.
    form.addEventListener("focusin", () => form.elements.q.value && !target.childElementCount && update());
    form.parentElement.addEventListener("keydown", ({ key }) => key === "Escape" && target.replaceChildren());
  }
}

for (const form of document.querySelectorAll("form[data-submits]")) {
  form.addEventListener("change", (event) => {
    if (event.target.matches("select, [type=checkbox]")) form.submit();
  });
}

// Pages overlap where a call and its result were apart. Each event stays once, and a call takes in its result.
function insert(place, content) {
  const shown = [...place.parentElement.querySelectorAll(":scope > .event")];
  for (const event of [...content.children].filter((child) => child.matches(".event"))) {
    const { first, last } = event.dataset;
    const same = shown.find(({ dataset }) => dataset.first === first || dataset.last === first);
    if (same && (first === last || same.dataset.last === last)) {
      event.remove();
      continue;
    }
    const result = shown.find(({ dataset }) => dataset.first === last);
    if ((same ?? result)?.matches(".wanted")) event.classList.add("wanted");
    result?.remove();
    same?.replaceWith(event);
  }
  place.replaceWith(content);
}

async function loadMore(button) {
  if (button.disabled) return;
  const place = button.closest("li") ?? button;
  const [label, anchor] = [button.textContent, [...place.parentElement.querySelectorAll(":scope > .event")].pop()];
  Object.assign(button, { disabled: true, textContent: "Loading…" });
  const content = await part(button.dataset.more);
  if (!content) return Object.assign(button, { disabled: false, textContent: label });
  const top = anchor?.getBoundingClientRect().top;
  insert(place, content);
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
    insert(marker, content);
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

// Marks the text as typed or else its words, and brings the first into view, also inside a long output.
function markSought(event, sought) {
  const walker = document.createTreeWalker(event, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (walker.nextNode()) {
    if (walker.currentNode.parentElement.closest("pre, .prose, .whole")) nodes.push(walker.currentNode);
  }
  const find = (texts) => {
    const escaped = texts.map((text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "\\s+"));
    const pattern = new RegExp(escaped.join("|"), "gi");
    return nodes.flatMap((node) =>
      [...node.data.matchAll(pattern)].slice(0, MOST_MARKS).map((match) => {
        const range = new Range();
        range.setStart(node, match.index);
        range.setEnd(node, match.index + match[0].length);
        return range;
      }),
    );
  };
  const [phrase, words] = [find([sought]), sought.match(/[\p{L}\p{N}_]{3,}/gu)];
  const ranges = phrase.length || !words ? phrase : find(words);
  if (!ranges.length) return;
  CSS.highlights?.set("sought", new Highlight(...ranges));
  const top = () => ranges[0].getBoundingClientRect().top;
  const box = ranges[0].startContainer.parentElement.closest("pre");
  box?.scrollBy(0, top() - box.getBoundingClientRect().top - box.clientHeight / 2);
  if (top() > innerHeight * 0.9) scrollBy(0, top() - innerHeight / 2);
}

const asked = new URLSearchParams(location.search);
const wanted = document.querySelector(".event.wanted");
if (wanted) {
  wanted.tabIndex = -1;
  wanted.focus({ preventScroll: true });
  wanted.scrollIntoView({ block: wanted.offsetHeight > innerHeight * 0.8 ? "start" : "center" });
  if (asked.get("q")?.trim()) markSought(wanted, asked.get("q").trim());
} else if (follow && (asked.has("end") || asked.has("before"))) {
  toEnd();
}
// What lay before a compaction is shown alone, until the rest is asked for.
if (!(follow && asked.has("before"))) watchEnds();
