import "./loading.js";
import "./keys.js";
import "./acting.js";
