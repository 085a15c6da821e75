// Forms that act without leaving the page: previews, labels and downloads.

import { ask, parsed, say } from "./loading.js";

const TYPING_MS = 250;
const STOPPED = "The viewer does not answer. Run “threadline ui”, and try again.";
const fields = (form) => new URLSearchParams(new FormData(form));

// Null after a failure, which is shown.
async function send(url, options) {
  try {
    const reply = await ask(url, options);
    if (reply.ok) {
      say(null);
      return reply;
    }
    say(parsed(await reply.text()).querySelector(".error") ?? STOPPED);
  } catch {
    say(STOPPED);
  }
  return null;
}

for (const form of document.querySelectorAll("form[data-previews]")) {
  const preview = document.getElementById(form.dataset.previews);
  let timer;
  let edits = 0;

  const update = async (edit) => {
    const asked = [...fields(form)].filter(([, value]) => value);
    const address = `${location.pathname}?${new URLSearchParams(asked)}`;
    const html = await (await send(address))?.text();
    if (!html || edit !== edits) return;
    const page = parsed(html);
    preview.replaceChildren(...page.getElementById(preview.id).childNodes);
    preview.ariaBusy = "false";
    document.querySelectorAll("main > .notice").forEach((notice) => notice.remove());
    document.getElementById("status").after(...page.querySelectorAll("main > .notice"));
    history.replaceState(history.state, "", address);
  };

  form.addEventListener("input", () => {
    preview.ariaBusy = "true";
    clearTimeout(timer);
    timer = setTimeout(update, TYPING_MS, ++edits);
  });
}

async function saveLabels(form) {
  const reply = await send(form.action, { method: "POST", body: fields(form) });
  if (!reply) return;
  const labels = parsed(await reply.text());
  document.getElementById("labels").replaceWith(labels);
  document.getElementById(form.elements.star ? "star" : "naming").focus();
}

async function download(form) {
  say("Writing the file…");
  const reply = await send(`${form.action}?${fields(form)}`);
  if (!reply) return;
  const link = document.createElement("a");
  link.download = reply.headers.get("Content-Disposition").match(/filename="(.*)"/)[1];
  link.href = URL.createObjectURL(await reply.blob());
  link.click();
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.matches("[data-labels], [data-downloads]")) return;
  event.preventDefault();
  if (form.matches("[data-labels]")) saveLabels(form);
  else download(form);
});
