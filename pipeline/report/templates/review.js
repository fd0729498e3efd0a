const data = JSON.parse(document.getElementById("data").textContent);
const cards = [...document.querySelectorAll(".card")];
const KEYS = { k: "keep", r: "relabel", d: "drop" };
const MOVES = { ArrowDown: 1, ArrowUp: -1 };
let current = 0;
let lastDecided = null;
let unstored = null; // holds the choices where the browser allows a page no storage

// Read afresh each time, so that two tabs do not overwrite each other's choices.
function decisions() {
  try {
    return unstored ?? JSON.parse(localStorage.getItem(data.storageKey) ?? "{}");
  } catch {
    return (unstored = {});
  }
}

function store(all) {
  try {
    localStorage.setItem(data.storageKey, JSON.stringify(all));
  } catch {
    unstored = all;
  }
  draw();
}

function decide(number, action, label = data.cards[number].suggested) {
  const card = data.cards[number];
  const was = data.classCells[card.label];
  const labels = { keep: was, relabel: data.classCells[label], drop: "" };
  const row = [card.pathCell, labels[action], action, was, card.digest];
  lastDecided = number;
  store({ ...decisions(), [card.key]: { action, label, row } });
  moveTo(number + 1);
}

function undo(number) {
  const all = decisions();
  delete all[data.cards[number].key];
  store(all);
  moveTo(number);
}

function moveTo(number) {
  current = Math.max(0, Math.min(cards.length - 1, number));
  cards.forEach((card, at) => card.classList.toggle("current", at === current));
  cards[current]?.focus({ preventScroll: true });
}

function draw() {
  const all = decisions();
  cards.forEach((card, number) => {
    const { key, suggested } = data.cards[number];
    const { action, label } = all[key] ?? {};
    const isOther = action === "relabel" && label !== suggested;
    if (action) card.dataset.decision = action;
    else delete card.dataset.decision;
    for (const button of card.querySelectorAll("button")) {
      button.setAttribute("aria-pressed", button.dataset.action === action && !isOther);
    }
    const select = card.querySelector("select");
    if (!select) return;
    if (isOther) listClasses(select);
    select.value = isOther ? label : "";
    select.classList.toggle("chosen", isOther);
  });
  const count = (action) => Object.values(all).filter((each) => each.action === action).length;
  const earlier = data.earlier.length ? ` Earlier choices, saved too: ${data.earlier.length}.` : "";
  const warning = unstored ? " This browser keeps nothing, so save before you leave." : "";
  document.getElementById("tally").textContent =
    `${count("keep")} kept, ${count("relabel")} relabelled, ${count("drop")} dropped.${earlier}${warning}`;
}

// Only when it is needed, since there can be a thousand classes on each of hundreds of cards.
function listClasses(select) {
  if (select.length === 1) select.append(...data.classes.map((name, at) => new Option(name, at)));
}

function save() {
  const rows = [data.columns, ...data.earlier, ...Object.values(decisions()).map((d) => d.row)];
  const quoted = (cell) => `"${cell.replaceAll('"', '""')}"`;
  const text = rows.map((row) => `${row.map(quoted).join(",")}\r\n`).join("");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  link.download = data.file;
  link.click();
}

for (const image of document.querySelectorAll("[data-picture]")) {
  image.src = data.pictures[image.dataset.picture];
}
cards.forEach((card, number) => {
  card.addEventListener("click", ({ target }) => {
    if (target.matches("select, option")) return;
    if (target.getAttribute("aria-pressed") === "true") undo(number);
    else if (target.dataset.action) decide(number, target.dataset.action);
    else moveTo(number);
  });
  const select = card.querySelector("select");
  for (const event of ["focus", "pointerdown"]) {
    select?.addEventListener(event, () => listClasses(select));
  }
  select?.addEventListener("change", () => {
    const label = Number(select.value);
    if (select.value === "") undo(number);
    else decide(number, label === data.cards[number].label ? "keep" : "relabel", label);
  });
});
document.addEventListener("keydown", (event) => {
  const isOurs = !(event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select"));
  if (!isOurs || !cards.length) return;
  const key = event.key.toLowerCase();
  if (key in KEYS && !event.repeat) decide(current, KEYS[key]);
  else if (key === "u") undo(data.cards[current].key in decisions() ? current : (lastDecided ?? current));
  else if (event.key in MOVES) moveTo(current + MOVES[event.key]);
  else return;
  event.preventDefault();
  cards[current].scrollIntoView({ block: "nearest" });
});
document.getElementById("save").addEventListener("click", save);
window.addEventListener("storage", draw);
draw();
moveTo(cards.findIndex((card) => !card.dataset.decision));
