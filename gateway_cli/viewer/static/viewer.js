import "./loading.js";
import "./folding.js";
import "./place.js";
import "./following.js";
import "./keys.js";
import "./acting.js";
