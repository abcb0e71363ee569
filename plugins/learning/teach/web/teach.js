"use strict";
const $ = (id) => document.getElementById(id);
const CHOICE_LABELS = { present: ["Yes", "y"], none: ["No", "n"], skip: ["Skip", "s"], closed: ["Closed", "c"], semi_open: ["Half open", "h"], open: ["Open", "o"] };
const QUERY_REASONS = { new: "This one is unlike those that you have answered.", unsure: "The guide is unsure of this one.", alarm: "The guide would announce this one. It may be a false alarm." };
const image = new Image(), visitedIndices = [];
let state, currentPicture, index = 0, boxes = [], dragStart = null, busy = false;

async function requestJson(path, body) {
  const response = await fetch(path + location.search, body && { method: "POST", body: JSON.stringify(body) }).catch(() => null);
  const data = await response?.json().catch(() => null);
  if (!response?.ok) throw new Error(data?.problem ?? "The command has stopped. Run it again: your answers are kept.");
  return data;
}

// Serialise actions, so that an answer never applies to a picture that is not displayed yet.
async function runExclusive(action) {
  if (busy) return;
  busy = document.body.ariaBusy = true;
  $("problem").textContent = "";
  await action().catch((error) => { $("problem").textContent = error.message; });
  busy = document.body.ariaBusy = false;
}

function drawCanvas(draggedBoxes = []) {
  const { width, height } = image, context = Object.assign($("picture"), { width, height }).getContext("2d");
  context.drawImage(image, 0, 0);
  for (const box of [currentPicture.guess, ...boxes, ...draggedBoxes].filter(Boolean)) {
    const [left, top, right, bottom] = box.map((edge, i) => edge * (i % 2 ? height : width));
    context.setLineDash(box === currentPicture.guess ? [10, 8] : []);
    for (const [strokeStyle, lineWidth] of [["#17212b", 6], [box === currentPicture.guess ? "#fff" : "#ffc23d", 3]]) {
      Object.assign(context, { strokeStyle, lineWidth }).strokeRect(left, top, right - left, bottom - top);
    }
  }
  $("clear").disabled = !boxes.length;
}

async function showPicture(pictureIndex) {
  const data = await requestJson(`picture/${pictureIndex}`);
  image.src = data.picture;
  await image.decode();
  [currentPicture, index, boxes] = [data, pictureIndex, data.label?.boxes ?? []];
  $("name").textContent = $("position").ariaValueText = data.name;
  const isQuery = state.question?.index === index, tuning = state.choices.includes("closed");
  $("prompt").textContent = state.boxes_wanted ? `Box it in ${state.boxes_wanted} more ${state.boxes_wanted > 1 ? "pictures" : "picture"}`
    : tuning ? "How does the door stand?" : `Does this picture show “${state.words}”?`;
  $("hint").textContent = state.boxes_wanted ? "Move through the recording, drag a box round the thing, and press Yes. Choose near, far and side views."
    : isQuery ? `${QUERY_REASONS[state.question.why]} If its guess is in the wrong place, drag a box first.`
    : state.question ? "Answer, and the questions go on." : "Every picture has an answer. Save, or stop the command with Ctrl-C.";
  for (const button of $("choices").children) button.ariaPressed = button.value === data.label?.answer;
  $("back").disabled = !visitedIndices.length;
  drawCanvas();
}

async function refreshState() {
  state = await requestJson("state");
  $("summary").textContent = `Answers: ${state.answered}. ${state.carried ? `Carried to ${state.carried} more pictures by the camera's poses. ` : ""}${state.summary && `At the last test, of ${state.tested}: ${state.summary}`}`;
  $("objection").textContent = state.objection ?? "The questions are its hardest cases. About 30 answers are usual.";
  await showPicture($("position").value = state.question?.index ?? index);
}

const submitAnswer = (choice) => runExclusive(async () => {
  if (state.boxes_wanted && choice === "present" && !boxes.length) throw new Error("Drag a box round it first.");
  $("hint").textContent = "Learning…";
  await requestJson(`picture/${index}`, { answer: choice, boxes: ["none", "skip"].includes(choice) ? [] : boxes });
  visitedIndices.push(index);
  await refreshState();
});

function addBox(box) {
  if (box[2] - box[0] > 0.01 && box[3] - box[1] > 0.01) boxes = [...boxes, box].slice(-20);
  drawCanvas();
}

function getPointerPosition(event) {
  const area = $("picture").getBoundingClientRect(), clamp = (fraction) => Math.max(0, Math.min(1, fraction));
  return [clamp((event.clientX - area.left) / area.width), clamp((event.clientY - area.top) / area.height)];
}

const boxFromCorners = ([x, y], [u, v]) => [Math.min(x, u), Math.min(y, v), Math.max(x, u), Math.max(y, v)];
$("picture").onpointerdown = (event) => { dragStart = getPointerPosition(event); event.target.setPointerCapture(event.pointerId); };
$("picture").onpointermove = (event) => dragStart && drawCanvas([boxFromCorners(dragStart, getPointerPosition(event))]);
$("picture").onpointerup = (event) => { if (dragStart) addBox(boxFromCorners(dragStart, getPointerPosition(event))); dragStart = null; };
$("box-form").onsubmit = (event) => {
  event.preventDefault();
  const edges = [...event.target.querySelectorAll("input")].map((input) => input.value / 100);
  addBox(boxFromCorners(edges.slice(0, 2), edges.slice(2)));
};
$("clear").onclick = () => { boxes = []; drawCanvas(); };
$("back").onclick = () => runExclusive(() => showPicture($("position").value = visitedIndices.pop()));
$("position").oninput = () => runExclusive(async () => { while (index !== +$("position").value) await showPicture(+$("position").value); });
$("save").onclick = () => runExclusive(async () => {
  const done = await requestJson("save", {}).catch(async (error) => { await refreshState(); throw error; });
  [$("saved").textContent, $("summary").textContent, $("objection").textContent] = [done.saved, done.summary, ""];
  for (const control of document.querySelectorAll("button, input")) control.disabled = true;
});
document.onkeydown = (event) => {
  const isPlainKey = !(event.ctrlKey || event.metaKey || event.altKey || event.repeat);
  if (isPlainKey) [...$("choices").children].find((button) => button.ariaKeyShortcuts === event.key.toLowerCase())?.click();
};

runExclusive(async () => {
  state = await requestJson("state");
  $("words").textContent = `: ${state.words}`;
  $("position").max = state.count - 1;
  for (const value of state.choices) {
    const [name, key] = CHOICE_LABELS[value], textContent = `${value === "none" && state.choices.includes("closed") ? "No door" : name} (${key.toUpperCase()})`;
    $("choices").append(Object.assign(document.createElement("button"), { value, textContent, ariaKeyShortcuts: key, onclick: () => submitAnswer(value) }));
  }
  await refreshState();
});
