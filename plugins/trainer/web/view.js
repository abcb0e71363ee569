"use strict";
const $ = (id) => document.getElementById(id);
const CELL_COLOURS = [null, "#d9ecdc", "#c9a7ec", "#46525e"];
const CELL_M = 0.1, PX_PER_M = 180, ORIGIN_Y_PX = 915;
const formatDuration = (s) => `${Math.floor(s / 60)}:${String(Math.floor(s % 60)).padStart(2, "0")}`;
const formatLabel = (finding) => finding.name + (finding.distance_m === null ? "" : `, ${finding.distance_m.toFixed(1)} m`);
let lastCaptionId = 0;

function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function drawLabel(context, text, x, y, warned, size) {
  context.font = `600 ${size}px system-ui, sans-serif`;
  const width = context.measureText(text).width + size * 0.7;
  x = Math.max(0, Math.min(x, context.canvas.width - width));
  y = Math.max(0, y - size * 1.5);
  context.fillStyle = warned ? "#ffc23d" : "#d6e9ff";
  context.fillRect(x, y, width, size * 1.5);
  context.fillStyle = "#17212b";
  context.fillText(text, x + size * 0.35, y + size * 1.1);
}

async function drawPicture(state) {
  const image = Object.assign(new Image(), { src: state.picture });
  await image.decode();
  const { width, height } = image, context = Object.assign($("picture"), { width, height }).getContext("2d");
  context.drawImage(image, 0, 0);
  for (const finding of state.findings.filter((finding) => finding.box)) {
    const [left, top, right, bottom] = finding.box.map((edge, i) => edge * (i % 2 ? height : width));
    Object.assign(context, { strokeStyle: finding.warned ? "#ffc23d" : "#d6e9ff", lineWidth: 4 });
    if (!finding.edges.length) context.strokeRect(left, top, right - left, bottom - top);
    context.stroke(new Path2D(finding.edges.map(([x, y, u, v]) => `M${x * width} ${y * height}L${u * width} ${v * height}`).join("")));
    drawLabel(context, formatLabel(finding), left - 2, top, finding.warned, 22);
  }
}

function drawMap(state) {
  const map = $("map"), context = map.getContext("2d"), cell = CELL_M * PX_PER_M;
  const x = (right) => map.width / 2 + right * PX_PER_M, y = (ahead) => ORIGIN_Y_PX - ahead * PX_PER_M;
  const drawDot = (right, ahead, radius) => { context.beginPath(); context.arc(x(right), y(ahead), radius, 0, 7); context.fill(); context.stroke(); };
  context.clearRect(0, 0, map.width, map.height);
  state.cells.forEach((row, ahead) => [...row].forEach((digit, column) => {
    if (!CELL_COLOURS[digit]) return;
    context.fillStyle = CELL_COLOURS[digit];
    context.fillRect(column * cell, y((ahead + 1) * CELL_M), cell, cell);
  }));
  context.font = "26px system-ui, sans-serif";
  for (let metres = 1; metres < 5; metres++) {
    context.fillStyle = "#4d5b6840";
    context.fillRect(0, y(metres), map.width, 2);
    context.fillStyle = "#4d5b68";
    context.fillText(`${metres} m`, 4, y(metres) - 8);
  }
  Object.assign(context, { fillStyle: "#0b5cad26", strokeStyle: "#0b5cad", lineWidth: 3 });
  const getCorridorRect = (metres) => [x(-state.width_m / 2), y(metres), state.width_m * PX_PER_M, metres * PX_PER_M];
  context.fillRect(...getCorridorRect(state.warn_m));
  context.strokeRect(...getCorridorRect(4));
  Object.assign(context, { fillStyle: "#0b5cad", strokeStyle: "#fff" });
  drawDot(0, 0, 28);
  for (const finding of state.findings.filter((finding) => finding.at)) {
    Object.assign(context, { fillStyle: finding.warned ? "#ffc23d" : "#d6e9ff", strokeStyle: "#17212b" });
    if (finding.footprint) context.stroke(new Path2D(`M${finding.footprint.map(([right, ahead]) => `${x(right)} ${y(ahead)}`).join("L")}Z`));
    drawDot(...finding.at, 16);
    drawLabel(context, finding.name, x(finding.at[0]) + 24, y(finding.at[1]) + 21, finding.warned, 28);
  }
}

function showCaptions(state) {
  const newCaptions = state.captions.filter((caption) => caption.id > lastCaptionId);
  for (const caption of newCaptions) {
    const item = Object.assign(document.createElement("li"), { className: caption.type });
    item.append(Object.assign(document.createElement("span"), { textContent: formatDuration(caption.time) }), caption.text);
    $("captions").prepend(item);
    lastCaptionId = caption.id;
  }
  while ($("captions").children.length > 200) $("captions").lastChild.remove();
  if (newCaptions.length) $("said").textContent = newCaptions.slice(-3).map((caption) => caption.text).join(". ");
}

function setBanner(style, text) {
  $("now").className = style;
  setText($("now"), text);
}

async function renderState(state) {
  showCaptions(state);
  if (!state.picture) return;
  const warned = state.findings.find((finding) => finding.warned), prefix = state.silent ? "Silent walk. " : "";
  if (state.faults.length) setBanner("fault", prefix + state.faults.join(". "));
  else if (warned) setBanner("warning", `${prefix}${state.silent ? "Withheld" : "Warning"}: ${formatLabel(warned)}`);
  else if (!state.sees) setBanner("", prefix + "The camera cannot see");
  else setBanner(state.silent ? "" : "clear", prefix + "No warning");
  setText($("h-captions"), state.silent ? "Messages, with warnings withheld" : "What the wearer is told");
  setText($("wearer"), state.wearer && `: ${state.wearer}`);
  const mount = state.mount ? `camera ${state.mount[0].toFixed(1)} m high, tilt ${state.mount[1].toFixed(0)}°` : "floor not in view";
  setText($("facts"), `${formatDuration(state.time)} · ${state.mode} mode · ${mount}`);
  const lines = state.findings.map((finding) => formatLabel(finding) + (finding.remembered ? ", remembered" : ""));
  $("things").replaceChildren(...(lines.length ? lines : ["Nothing found"]).map((textContent) => Object.assign(document.createElement("li"), { textContent })));
  drawMap(state);
  await drawPicture(state);
}

function setConnected(isConnected) {
  for (const button of document.querySelectorAll("button")) button.disabled = !isConnected;
  if (!isConnected) for (const line of [$("now"), $("said")]) setText(line, "The guide has stopped, or is out of reach");
  if (!isConnected) $("now").className = "fault";
}

async function pollState() {
  let delayMs = 100;
  try {
    const response = await fetch("state" + location.search, { signal: AbortSignal.timeout(3000) });
    await renderState(await response.json());
    setConnected(true);
  } catch {
    setConnected(false);
    delayMs = 1000;
  }
  setTimeout(pollState, delayMs);
}

for (const button of document.querySelectorAll("[data-mark]")) {
  button.onclick = () => fetch(`mark/${button.dataset.mark}${location.search}`, { method: "POST" }).catch(() => setConnected(false));
}
pollState();
