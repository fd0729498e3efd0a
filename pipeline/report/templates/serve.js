const drop = document.getElementById("drop");
const chooser = drop.querySelector("input");

function element(tag, text, parent) {
  const made = parent.appendChild(document.createElement(tag));
  made.textContent = text;
  return made;
}

async function answerFor(file) {
  const body = new FormData();
  body.append("file", file);
  const reply = await fetch("predict", { method: "POST", body });
  const { predictions, error } = await reply.json();
  if (error) return ["No answer", error.replace(file.name, "it")];
  const [{ label, confidence, familiar }] = predictions;
  const percent = `${Math.round(100 * confidence)}%`;
  if (familiar) return [label, `${percent} sure`];
  return ["None of these", `It is unlike the training images. The nearest class is ${label}.`];
}

async function show(file) {
  const figure = document.createElement("figure");
  document.getElementById("answers").prepend(figure);
  const picture = element("img", "", figure);
  picture.alt = "";
  picture.onerror = () => picture.remove(); // a damaged file, or one that browsers cannot show
  const reader = new FileReader();
  reader.onload = () => (picture.src = reader.result);
  if (file.type.startsWith("image/")) reader.readAsDataURL(file);
  const caption = element("figcaption", "", figure);
  const headline = element("b", "…", caption);
  const detail = element("div", "", caption);
  element("div", file.name, caption);
  [headline.textContent, detail.textContent] = await answerFor(file).catch(() => [
    "No answer",
    "The server did not take the file. It may be too large, or the server may have stopped.",
  ]);
}

chooser.addEventListener("change", () => {
  [...chooser.files].forEach(show);
  chooser.value = "";
});
document.addEventListener("dragover", (event) => {
  event.preventDefault();
  drop.classList.add("over");
});
document.addEventListener("dragleave", () => drop.classList.remove("over"));
document.addEventListener("drop", (event) => {
  event.preventDefault();
  drop.classList.remove("over");
  [...event.dataTransfer.files].forEach(show);
});
