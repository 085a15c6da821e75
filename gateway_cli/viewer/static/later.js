// Fills in the parts of a page that take long to work out. A failure is shown in the part's place.

import { ask, parsed } from "./loading.js";

async function fill(place) {
  try {
    const reply = await ask(place.dataset.later);
    if (reply.status === 401) throw new Error("The viewer has been restarted.");
    place.replaceChildren(parsed(await reply.text()));
  } catch {
    place.textContent = "The viewer did not answer. Reload the page.";
  }
}

document.querySelectorAll("[data-later]").forEach(fill);
