import "./loading.js";
import "./dates.js";
import "./heatmap.js";
import "./later.js";
import "./keys.js";
import "./acting.js";
import "./forms.js";
import "./dropping.js";
