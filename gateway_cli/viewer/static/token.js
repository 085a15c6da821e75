// Keeps the launch's token in localStorage, which unlike a cookie is this port's alone, and sends it with each page's
// request. Not a module, so that it runs before the first paint.
//
// The token dies with the launch. The key that gets the next one is stored so that a script can sign with it and cannot
// read it, since a page from any program that takes this port could read all else. See access.py.
{
  const settled = (request) =>
    new Promise((resolve, reject) => {
      request.onsuccess = () => resolve(request.result);
      request.onerror = () => reject(request.error);
    });

  const keys = async (mode) => {
    const opening = indexedDB.open("access");
    opening.onupgradeneeded = () => opening.result.createObjectStore("keys");
    return (await settled(opening)).transaction("keys", mode).objectStore("keys");
  };

  const bytes = (text) => new TextEncoder().encode(text);

  const fetchKey = async (token) => {
    const reply = await fetch("/access/key", { headers: { Authorization: `Bearer ${token}` } });
    if (reply.status !== 200) return;
    const hmac = { name: "HMAC", hash: "SHA-256" };
    const key = await crypto.subtle.importKey("raw", bytes(await reply.text()), hmac, false, ["sign"]);
    const store = await keys("readwrite");
    store.put(key, "key");
    store.transaction.oncomplete = () => (localStorage.keyedWith = token);
  };

  // Whether this browser now has the token of the viewer that is running.
  window.renewToken = async () => {
    try {
      const key = await settled((await keys("readonly")).get("key"));
      if (!key) return false;
      const challenge = await (await fetch("/access/challenge")).text();
      const signature = new Uint8Array(await crypto.subtle.sign("HMAC", key, bytes(challenge)));
      const proof = [...signature].map((byte) => byte.toString(16).padStart(2, "0")).join("");
      const reply = await fetch("/access/token", { headers: { "X-Proof": proof } });
      if (reply.ok) localStorage.token = await reply.text();
      return reply.ok;
    } catch {
      return false;
    }
  };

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
    const retry = () => {
      history.replaceState(history.state, "", withToken(address));
      location.reload();
    };
    document.documentElement.hidden = true;
    if (localStorage.token && offered !== localStorage.token) {
      retry();
    } else {
      renewToken().then((isRenewed) => {
        if (isRenewed && offered !== localStorage.token) retry();
        else document.documentElement.hidden = false;
      });
    }
  } else if (offered) {
    localStorage.token = offered;
    address.searchParams.delete("token");
    history.replaceState(history.state, "", address);
    // Leaving the page may cut this short, and then the next page does it.
    if (localStorage.keyedWith !== offered) fetchKey(offered).catch(() => {});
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
