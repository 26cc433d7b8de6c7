const byId = (id) => document.getElementById(id);

// Every string becomes a text node, so nothing that a model wrote is ever parsed as markup.
function el(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null) node.setAttribute(name, value);
  }
  fill(node, ...children);
  return node;
}

function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
}

async function unpack({ type, textContent }) {
  if (type === "application/json") return JSON.parse(textContent);
  const binary = atob(textContent);
  const bytes = new Uint8Array(binary.length).map((_, at) => binary.charCodeAt(at));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

const percent = (share) => (share == null ? "–" : `${Math.round(100 * share)}%`);
const number = (value) => value.toLocaleString("en");
const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const distinct = (values) => [...new Set(values)].filter(Boolean);

// A pane is one tab stop, and the arrow keys choose among its items.
function rove(pane, selector) {
  pane.addEventListener("keydown", (event) => {
    const items = [...pane.querySelectorAll(selector)];
    const at = items.indexOf(event.target);
    const to = {
      ArrowDown: at + 1, ArrowRight: at + 1, ArrowUp: at - 1, ArrowLeft: at - 1,
      Home: 0, End: items.length - 1, Enter: at, " ": at,
    }[event.key];
    if (at < 0 || to === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    items[to]?.focus();
    items[to]?.click();
  });
}

function markChosen(items, index, attribute) {
  [...items].forEach((item, at) => {
    item.setAttribute(attribute, at === index);
    item.tabIndex = at === Math.max(index, 0) ? 0 : -1;
  });
}

// Unlike scrollIntoView, this leaves the page where it is.
function reveal(pane, target) {
  if (!target) return;
  const [outer, inner] = [pane.getBoundingClientRect(), target.getBoundingClientRect()];
  if (inner.top < outer.top || inner.bottom > outer.bottom) {
    pane.scrollTop += inner.top - outer.top - Math.max(0, (outer.height - inner.height) / 3);
  }
}

function searchPattern(query) {
  const words = query.trim().replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").split(/\s+/);
  return words[0] ? new RegExp(words.join("\\s+"), "giu") : null;
}

function findRanges(pane, pattern) {
  const ranges = [];
  const walker = document.createTreeWalker(pane, NodeFilter.SHOW_TEXT);
  while (pattern && walker.nextNode()) {
    for (const match of walker.currentNode.data.matchAll(pattern)) {
      const range = new Range();
      range.setStart(walker.currentNode, match.index);
      range.setEnd(walker.currentNode, match.index + match[0].length);
      ranges.push(range);
    }
  }
  return ranges;
}

byId("theme").addEventListener("click", () => {
  const root = document.documentElement;
  const dark = root.style.colorScheme
    ? root.style.colorScheme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  root.style.colorScheme = dark ? "light" : "dark";
});
