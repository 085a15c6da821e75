// Marks a sought text in events. It compares as the search does: without case or accents.

const MOST_MARKS = 500;
const BLOCKS = "pre, .prose, .whole, .told";
// These two follow threadline/store/folding.py.
const ACCENTS = /[\u0300-\u0337\u0339-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u0640\u064b-\u065f\u0670]/g;
const PLAIN = { ø: "o", ł: "l", đ: "d", ı: "i", ς: "σ", "’": "'", "‘": "'", "“": '"', "”": '"', ß: "ss", æ: "ae", œ: "oe" };
const NOT_ASCII = /[^\0-\x7f]/gu;

function foldCharacter(character) {
  const bare = character.normalize("NFKD").toLowerCase().replace(ACCENTS, "");
  return bare.replace(NOT_ASCII, (one) => PLAIN[one] ?? one);
}

// The folded text, and a function from a place in it to the place in the original.
function fold(text) {
  const changes = [];
  let shift = 0;
  const folded = text.replace(NOT_ASCII, (character, at) => {
    const plain = foldCharacter(character);
    if (plain.length !== character.length) {
      changes.push({ from: at + shift, to: at + shift + plain.length, start: at, end: at + character.length });
      shift += plain.length - character.length;
    }
    return plain;
  });
  const inOriginal = (at, isEnd) => {
    const change = changes.findLast(({ from }) => from <= at);
    if (!change) return at;
    if (at >= change.to) return change.end + at - change.to;
    return isEnd && at > change.from ? change.end : change.start;
  };
  return { folded: folded.toLowerCase(), inOriginal };
}

// A block is searched as one text, since colouring and Markdown split it into many nodes.
function rangesIn(block, pattern) {
  const { folded, inOriginal } = fold(block.textContent);
  const walker = document.createTreeWalker(block, NodeFilter.SHOW_TEXT);
  let node = walker.nextNode();
  let passed = 0;
  const point = (at, isEnd) => {
    while (at > passed + node.length - (isEnd ? 0 : 1)) {
      passed += node.length;
      node = walker.nextNode();
    }
    return [node, Math.max(at - passed, 0)];
  };
  const ranges = [];
  for (const match of folded.matchAll(pattern)) {
    const range = new Range();
    range.setStart(...point(inOriginal(match.index, false), false));
    range.setEnd(...point(inOriginal(match.index + match[0].length, true), true));
    if (ranges.push(range) === MOST_MARKS) break;
  }
  return ranges;
}

function find(event, texts) {
  if (!texts.length) return [];
  const escaped = texts.map((text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "\\s+"));
  const pattern = new RegExp(escaped.join("|"), "g");
  const blocks = [...event.querySelectorAll(BLOCKS)].filter((block) => !block.parentElement.closest(BLOCKS));
  return blocks.flatMap((block) => rangesIn(block, pattern));
}

// Marks the text wherever these events hold it. In `current` its words will do, if the text is not there.
// Returns the marks in `current`.
export function mark(sought, events, current) {
  if (!CSS.highlights) return [];
  const text = fold(sought).folded.trim();
  const phrase = text ? [text] : [];
  let own = current ? find(current, phrase) : [];
  if (current && !own.length) own = find(current, text.match(/[\p{L}\p{N}]{3,}/gu) ?? []);
  if (current && !own.length) own = find(current, text.match(/[\p{L}\p{N}]+/gu) ?? []);
  const others = new Highlight();
  for (const event of events.filter((one) => one !== current)) {
    find(event, phrase).forEach((range) => others.add(range));
  }
  CSS.highlights.set("sought", new Highlight(...own));
  CSS.highlights.set("elsewhere", others);
  return own;
}

// Brings a mark into view, also inside a long output.
export function reveal(range) {
  const seen = () => range.getBoundingClientRect();
  const box = range.startContainer.parentElement.closest("pre");
  if (box) {
    const { top, left } = box.getBoundingClientRect();
    box.scrollBy(seen().left - left - box.clientWidth / 2, seen().top - top - box.clientHeight / 2);
  }
  if (seen().top > innerHeight * 0.9 || seen().top < innerHeight * 0.2) scrollBy(0, seen().top - innerHeight / 2);
}
