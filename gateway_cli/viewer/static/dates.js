// The filters' period. It is either chosen from a list or given as dates, and the last one touched counts.

for (const list of document.querySelectorAll("select[data-span]")) {
  const from = list.form.querySelector("[data-since]");
  const to = list.form.elements.until;

  const takeSinceFrom = (field) => {
    list.removeAttribute("name");
    from.removeAttribute("name");
    field.name = "since";
  };

  list.addEventListener("input", () => {
    from.value = to.value = "";
    takeSinceFrom(list);
  });
  for (const field of [from, to]) {
    field.addEventListener("input", (event) => {
      // A year that is half typed is not yet a date to search for.
      if (!field.validity.valid) return event.stopPropagation();
      if (field === to && list.value) return;
      takeSinceFrom(from);
      if (from.value || to.value) list.querySelector("[data-dates]").selected = true;
      else list.selectedIndex = 0;
    });
  }
}
