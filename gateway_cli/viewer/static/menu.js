// The toolbar's menu, which keeps a session's tabs at hand when its header has scrolled away.

const menu = document.getElementById("menu");

if (menu) {
  const opener = menu.querySelector("summary");
  // Its key opens it too, and Tab must then go on into it.
  opener.addEventListener("click", () => opener.focus({ preventScroll: true }));
  for (const name of ["click", "focusin"]) {
    document.addEventListener(name, ({ target }) => menu.contains(target) || (menu.open = false));
  }
  menu.addEventListener("keydown", ({ key }) => {
    if (key !== "Escape") return;
    menu.open = false;
    opener.focus({ preventScroll: true });
  });
}
