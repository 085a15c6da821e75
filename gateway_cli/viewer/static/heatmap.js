// Moves among the heatmap's active days with the arrow keys. The whole map is one stop for Tab.

const days = [...document.querySelectorAll(".heatmap a")];

// The day of the next active week, in that direction, that is nearest to the same weekday.
function across(day, direction) {
  const weeks = (other) => direction * (other.dataset.week - day.dataset.week);
  const rows = (other) => Math.abs(other.dataset.weekday - day.dataset.weekday);
  return days.filter((other) => weeks(other) > 0).sort((a, b) => weeks(a) - weeks(b) || rows(a) - rows(b))[0];
}

const MOVES = {
  ArrowUp: (day) => days[days.indexOf(day) - 1],
  ArrowDown: (day) => days[days.indexOf(day) + 1],
  ArrowLeft: (day) => across(day, -1),
  ArrowRight: (day) => across(day, 1),
  Home: () => days[0],
  End: () => days.at(-1),
};

for (const day of days) {
  day.addEventListener("keydown", (event) => {
    const move = MOVES[event.key];
    if (!move || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    move(day)?.focus();
  });
  day.addEventListener("focus", () => {
    for (const other of days) other.tabIndex = other === day ? 0 : -1;
    document.getElementById("heatmap-day").textContent = day.getAttribute("aria-label");
  });
}
