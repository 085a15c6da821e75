// Keeps the launch's token in localStorage, which unlike a cookie is this port's alone, and sends it with each page's
// request. Not a module, so that it runs before the first paint.
{
  const withToken = (href) => {
    const address = new URL(href, location);
    address.searchParams.set("token", localStorage.token);
    return address;
  };

  // Gives an element's address the token just while the browser acts on it, since an address gets copied.
  const lend = (element, attribute, href) => {
    const before = element.getAttribute(attribute);
    element.setAttribute(attribute, withToken(href));
    setTimeout(() => (before === null ? element.removeAttribute(attribute) : element.setAttribute(attribute, before)));
  };

  const address = new URL(location);
  const offered = address.searchParams.get("token");
  if ("locked" in document.documentElement.dataset) {
    if (localStorage.token && offered !== localStorage.token) {
      document.documentElement.hidden = true;
      history.replaceState(history.state, "", withToken(address));
      location.reload();
    }
  } else if (offered) {
    localStorage.token = offered;
    address.searchParams.delete("token");
    history.replaceState(history.state, "", address);
  }

  document.addEventListener("click", ({ target }) => {
    const link = target.closest("a[href]");
    const href = link?.getAttribute("href");
    if (href && !href.startsWith("#") && new URL(href, location).origin === location.origin) lend(link, "href", href);
  });

  document.addEventListener("submit", ({ target: form, submitter }) => {
    if ((submitter?.formMethod || form.method) === "post") lend(form, "action", form.action);
  });
}
