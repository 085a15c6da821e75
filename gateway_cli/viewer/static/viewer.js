import "./loading.js";
import "./keys.js";
import "./acting.js";
import "./forms.js";
import "./dropping.js";
