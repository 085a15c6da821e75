// The keyboard, and the two buttons that it shares its work with.

const root = document.documentElement;
let going = false;

function switchTheme() {
  const isDark = (root.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches && "dark")) === "dark";
  localStorage.theme = root.dataset.theme = isDark ? "light" : "dark";
}

const showKeys = () => document.getElementById("keys").showModal();
const current = () => document.activeElement.closest("[data-item]");

function move(by) {
  const items = [...document.querySelectorAll("[data-item]")].filter((item) => item.checkVisibility());
  const at = items.indexOf(current());
  const next = at < 0 ? items.find((item) => item.getBoundingClientRect().top >= 0) : items[at + by];
  if (!next) return;
  if (!next.matches("button")) next.tabIndex = -1;
  next.focus({ preventScroll: true });
  next.scrollIntoView({ block: "nearest" });
}

function search() {
  const box = document.querySelector("input[type=search]");
  if (box) box.select();
  else location = `${document.body.dataset.base}/`;
  box?.focus();
}

const ACTIONS = {
  j: () => move(1),
  k: () => move(-1),
  x: () => current()?.querySelector(":scope > .address [data-pick], :scope > header [data-pick]")?.click(),
  t: switchTheme,
  g: () => (going = true),
  "/": search,
  "?": showKeys,
};

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const control = [...document.querySelectorAll("[data-key]")].find((one) => one.dataset.key === key);
  let action = control ? () => control.click() : ACTIONS[key];
  if (target.matches("input:not([type=checkbox]), select, textarea")) {
    action = target.type === "search" && { ArrowDown: () => move(1), Escape: () => target.blur() }[key];
    // The start page opens with the cursor in its box, and no search starts with a question mark.
    if (key === "?" && target.autofocus && target.type === "search" && !target.value) action = showKeys;
  } else if (going) {
    going = false;
    action = () => [...document.querySelectorAll("[data-go]")].find((link) => link.dataset.go === key)?.click();
  } else if (target.matches("[data-item]:not(button)")) {
    const open = () => target.querySelector(target.matches(".event") ? "summary" : "a, summary")?.click();
    action ??= { Enter: open, ...(target.matches(".row") && { ArrowDown: ACTIONS.j, ArrowUp: ACTIONS.k }) }[key];
  }
  if (action) {
    event.preventDefault();
    action();
  }
});

document.getElementById("theme").addEventListener("click", switchTheme);
document.getElementById("help").addEventListener("click", showKeys);
