import "./loading.js";
import "./keys.js";
import "./acting.js";

// The cookie has it now, and an address gets copied.
const address = new URL(location);
if (address.searchParams.has("token")) {
  address.searchParams.delete("token");
  history.replaceState(null, "", address);
}
