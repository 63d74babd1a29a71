// The map from above, turned so that the ego points up.

const GROUND = "#111720", ROAD = "#2b3544", PAINT = "#aab6c6", YELLOW = "#d9b34a", ACCENT = "#4fd1c5";
const FILLS = { drivable_area: ROAD, island: GROUND, pavement: "#1c2430", lane: ROAD, crosswalk: "#4a576b" };
const LINES = { road_edge: "#566377", white_solid: PAINT, white_broken: PAINT, yellow_solid: YELLOW, yellow_broken: YELLOW };
const BODIES = { ego: ACCENT, pedestrian: "#ff6b6b", bicycle: "#f0b849", motorcycle: "#f0b849", other: "#8d9bb0" };
const VEHICLE = "#6ea8fe", LIGHTS = { red: "#ff5252", yellow: "#ffd54a", green: "#56d364" };
const SHOWN_M = 90, EGO_AT = 0.72, NAMED_M = 60, MOST_LETTERS = 20;

const canvas = document.getElementById("map"), pen = canvas.getContext("2d");
let atlas = null, isFetching = false, latest = null;

function pathOf(points) {
  const path = new Path2D();
  for (const [x, y] of points) path.lineTo(x - atlas.centre[0], y - atlas.centre[1]);
  return path;
}

async function refresh() {
  isFetching = true;
  try {
    atlas = await (await fetch("map")).json();
    atlas.paths = Object.fromEntries(Object.entries(atlas.layers).map(([name, all]) => [name, all.map(pathOf)]));
    draw();
  } catch {
    // The run is over, and the map stays as it was.
  }
  isFetching = false;
}

function stroke(path, colour, width, dashes = []) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width });
  pen.setLineDash(dashes);
  pen.stroke(path);
}

function drawBox({ position: [x, y], size, heading, category }) {
  const [length, width] = size.map((side) => Math.max(side, 0.9));
  pen.save();
  pen.translate(x - atlas.centre[0], y - atlas.centre[1]);
  pen.rotate(heading);
  pen.fillStyle = BODIES[category] ?? VEHICLE;
  pen.beginPath();
  pen.roundRect(-length / 2, -width / 2, length, width, 0.45);
  pen.fill();
  pen.fillStyle = "#0007";
  if (length > 3) pen.fillRect(length / 2 - 1.7, 0.2 - width / 2, 0.7, width - 0.4);
  pen.restore();
}

// Nearest first, and none over another.
function drawNames(boxes, away, toScreen, ratio, scale) {
  const taken = [];
  Object.assign(pen, { font: `${11 * ratio}px system-ui, sans-serif`, textBaseline: "middle", lineJoin: "round" });
  Object.assign(pen, { fillStyle: "#e6ebf2", strokeStyle: GROUND, lineWidth: 3 * ratio });
  pen.setLineDash([]);
  for (const box of boxes.filter((one) => one.category !== "ego" && away(one) < NAMED_M).sort((a, b) => away(a) - away(b))) {
    const name = box.name.length > MOST_LETTERS ? `${box.name.slice(0, MOST_LETTERS - 1)}…` : box.name;
    const { x, y } = toScreen(box.position), width = pen.measureText(name).width;
    const turn = box.heading - latest.ego.heading;
    const gap = 6 * ratio + (scale * (Math.abs(box.size[0] * Math.sin(turn)) + Math.abs(box.size[1] * Math.cos(turn)))) / 2;
    const left = x < canvas.width / 2 - 4 * ratio ? x - gap - width : x + gap;
    if (taken.some(([from, to, row]) => Math.abs(row - y) < 13 * ratio && from < left + width && left < to)) continue;
    taken.push([left, left + width, y]);
    pen.strokeText(name, left, y);
    pen.fillText(name, left, y);
  }
}

function draw() {
  if (!atlas || !latest) return;
  const ratio = devicePixelRatio, { position: [x, y], heading } = latest.ego, [x0, y0] = atlas.centre;
  [canvas.width, canvas.height] = [canvas.clientWidth * ratio, canvas.clientHeight * ratio];
  const scale = Math.max(canvas.height, canvas.width) / SHOWN_M;
  pen.fillStyle = GROUND;
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.setTransform(scale, 0, 0, -scale, canvas.width / 2, canvas.height * EGO_AT);
  pen.rotate(Math.PI / 2 - heading);
  pen.translate(x0 - x, y0 - y);
  pen.lineJoin = "round";
  for (const [layer, colour] of Object.entries(FILLS)) {
    pen.fillStyle = colour;
    for (const path of atlas.paths[layer] ?? []) pen.fill(path), stroke(path, colour, 0.15);
  }
  for (const [layer, colour] of Object.entries(LINES)) {
    for (const path of atlas.paths[layer] ?? []) stroke(path, colour, 0.16, layer.endsWith("broken") ? [3, 4] : []);
  }
  stroke(pathOf(latest.route), `${ACCENT}38`, 1.8);
  for (const { ends, state } of latest.stop_lines) stroke(pathOf(ends), LIGHTS[state] ?? PAINT, 0.7);
  const goal = new Path2D();
  goal.arc(latest.goal[0] - x0, latest.goal[1] - y0, 1.3, 0, 2 * Math.PI);
  stroke(goal, ACCENT, 0.35);
  latest.boxes.forEach(drawBox);

  const view = pen.getTransform(), away = ({ position }) => Math.hypot(position[0] - x, position[1] - y);
  pen.resetTransform();
  drawNames(latest.boxes, away, (point) => view.transformPoint({ x: point[0] - x0, y: point[1] - y0 }), ratio, scale);
  pen.fillStyle = "#8d9bb0";
  pen.fillRect(12 * ratio, canvas.height - 14 * ratio, 10 * scale, 2 * ratio);
  pen.fillText("10 m", 12 * ratio, canvas.height - 24 * ratio);
}

export function showMap(news) {
  latest = news;
  const [x, y] = news.ego.position;
  if (!isFetching && (!atlas || Math.hypot(x - atlas.centre[0], y - atlas.centre[1]) > atlas.range_m - 1.5 * SHOWN_M)) refresh();
  draw();
}

new ResizeObserver(draw).observe(canvas);
