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
    to.setCustomValidity("");
    takeSinceFrom(list);
  });
  for (const field of [from, to]) {
    field.addEventListener("input", (event) => {
      to.setCustomValidity("");
      // A year that is half typed is not yet a date to search for.
      if (!field.validity.valid) return event.stopPropagation();
      // The error page has no form in which to correct it.
      if (to.type === "date" && to.value && from.value > to.value) to.setCustomValidity("“To” is before “From”.");
      if (field === to && list.value) return;
      takeSinceFrom(from);
      if (from.value || to.value) list.querySelector("[data-dates]").selected = true;
      else list.selectedIndex = 0;
    });
  }
}
