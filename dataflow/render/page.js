"use strict";
// Applies the frames that Python worked out; page.py says what a frame holds.
const byId = (id) => document.getElementById(id);
const decks = JSON.parse(byId("decks").textContent);
const roots = [...document.querySelectorAll(".deck")];
let deck = 0, position = 0, aside = null;
let undo = []; // what takes the page back to how it was written

function apply(changes, change) {
  for (const [key, value] of Object.entries(changes))
    for (const element of [...roots[deck].getElementsByClassName(key)]) change(element, value);
}

function setContent(element, html) {
  const old = [...element.childNodes];
  undo.push(() => element.replaceChildren(...old));
  element.innerHTML = html;
}

const setData = (name) => (element, value) => {
  const old = element.dataset[name];
  undo.push(() => (old === undefined ? delete element.dataset[name] : (element.dataset[name] = old)));
  element.dataset[name] = value;
};

function draw() {
  while (undo.length) undo.pop()();
  const { frames, asides } = decks[deck];
  const shown = [...frames.slice(0, position + 1), ...(aside ? [asides[aside]] : [])];
  const frame = shown.at(-1);
  roots.forEach((root, n) => (root.hidden = n !== deck));
  apply(Object.assign({}, ...shown.map((f) => f.content)), setContent);
  apply(Object.assign({}, ...shown.map((f) => f.states)), setData("state"));
  apply(frame.marks, setData("mark"));
  byId("caption").replaceChildren(
    ...frame.caption.map((textContent) => Object.assign(document.createElement("p"), { textContent })));
  byId("position").textContent = `${position + 1} / ${frames.length}`;
  byId("first").disabled = byId("back").disabled = position === 0;
  byId("last").disabled = byId("next").disabled = position === frames.length - 1;
  for (const pane of roots[deck].querySelectorAll(".pane")) {
    const marked = (mark) => [...pane.querySelectorAll(`[data-mark=${mark}]`)];
    const current = marked("current");
    for (const element of [...marked("path"), ...marked("good"), ...marked("bad"), current.at(-1), current[0]])
      element?.scrollIntoView({ block: "nearest" });
  }
}

function go(to) {
  position = Math.max(0, Math.min(to, decks[deck].frames.length - 1));
  aside = null;
  draw();
}

const actions = {
  first: () => go(0),
  back: () => go(position - 1),
  next: () => go(position + 1),
  last: () => go(Infinity),
  close: () => go(position),
  theme() {
    const { dataset } = document.documentElement;
    const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    dataset.theme = dark ? "light" : "dark";
  },
};
// A presenter's remote sends PageUp and PageDown.
const keys = {
  Home: "first", ArrowLeft: "back", PageUp: "back", ArrowRight: "next", PageDown: "next", End: "last",
  Escape: "close", t: "theme", T: "theme",
};

for (const [name, action] of Object.entries(actions)) byId(name)?.addEventListener("click", action);
byId("deck").addEventListener("change", ({ target }) => {
  deck = target.selectedIndex;
  target.blur();
  go(0);
});
document.addEventListener("keydown", (event) => {
  if (!keys[event.key] || event.altKey || event.ctrlKey || event.metaKey || event.target.id === "deck") return;
  event.preventDefault();
  actions[keys[event.key]]();
});
document.addEventListener("click", ({ target }) => {
  const name = target.closest("[data-aside]")?.dataset.aside;
  if (!name) return;
  aside = name === aside ? null : name;
  draw();
});
byId("deck").selectedIndex = 0; // a reload may have restored another choice
draw();
