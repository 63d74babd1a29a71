// The scene from above, turned so that the ego points up.

const GROUND = "#111720",
  ROAD = "#2b3544";
const PLAN_FILLS = { drivable_area: ROAD, island: GROUND, pavement: "#1c2430", lane: ROAD, crosswalk: "#4a576b" };
const PLAN_LINES = {
  road_edge: "#566377",
  white_solid: "#aab6c6",
  white_broken: "#aab6c6",
  yellow_solid: "#d9b34a",
  yellow_broken: "#d9b34a",
};
const LIGHT_COLOURS = { red: "#ff5252", yellow: "#ffd54a", green: "#56d364", off: "#566377", unknown: "#566377" };
const EGO_AT = 0.6,
  LEAST_SPAN_M = 15,
  MOST_SPAN_M = 600,
  PICKED_PX = 14,
  MOST_NAMED = 8;

class Plan {
  /** `onPick` gets the track that is clicked, or null. */
  constructor(drive, state, player, onPick) {
    Object.assign(this, { drive, state, player, span: 80, spots: [] });
    this.surface = new Surface(byId("plan"), () => this.paint());
    byId("zoom-in").onclick = () => this.zoom(1 / 1.5);
    byId("zoom-out").onclick = () => this.zoom(1.5);
    byId("plan").onclick = ({ offsetX, offsetY }) => {
      const away = ({ x, y }) => Math.hypot(x - offsetX, y - offsetY);
      onPick(this.spots.filter((spot) => away(spot) < spot.radius).sort((a, b) => away(a) - away(b))[0]?.track ?? null);
    };
  }

  zoom(factor) {
    this.span = clamp(this.span * factor, LEAST_SPAN_M, MOST_SPAN_M);
    this.paint();
  }

  paint() {
    const { drive, surface } = this,
      { pen, width, height } = surface,
      { frame } = this.player;
    if (!surface.begin(GROUND)) return;
    this.ego = triple(drive.ego.position, frame);
    this.scale = height / this.span;
    this.reach = Math.hypot(width / 2, height * EGO_AT) / this.scale;
    const heading = headingOf(drive.ego, frame),
      sin = this.scale * Math.sin(heading),
      cos = this.scale * Math.cos(heading);
    this.toScreen = new DOMMatrix([sin, -cos, -cos, -sin, width / 2, height * EGO_AT]).translate(
      -this.ego[0],
      -this.ego[1],
    );
    pen.save();
    pen.setTransform(pen.getTransform().multiply(this.toScreen));
    this.map();
    this.fieldsOfView(frame);
    this.trail(drive.ego.position, Array(drive.frames).keys(), ACCENT + "90");
    if (this.state.track) this.trail(drive.boxes.pose.position, this.state.track.rows, "#ffffffb0");
    this.lights(frame);
    this.spots = drive.objects(frame).flatMap((object) => this.body(object));
    if (!drive.tracks.some((track) => track.isEgo)) this.dot(this.ego, 5, ACCENT);
    pen.restore();
    this.names();
    this.ruler();
  }

  map() {
    const { pen } = this.surface,
      { map } = this.drive,
      near = Lines.near(map.whole, this.ego, this.reach);
    for (const [kind, colour] of [...Object.entries(PLAN_FILLS), ...Object.entries(PLAN_LINES)]) {
      Object.assign(pen, { fillStyle: colour, strokeStyle: colour, lineWidth: 1 / this.scale });
      pen.setLineDash(kind.endsWith("broken") ? [3, 3] : []);
      for (const line of near.filter((line) => line.kind === kind)) {
        if (!line.path) {
          line.path = new Path2D();
          for (let index = line.first; index < line.stop; index++)
            line.path.lineTo(map.points[3 * index], map.points[3 * index + 1]);
        }
        if (kind in PLAN_FILLS) pen.fill(line.path);
        else pen.stroke(line.path);
      }
    }
    pen.setLineDash([]);
  }

  /** Of every camera, or of the one that is enlarged. */
  fieldsOfView(frame) {
    const { pen } = this.surface,
      { drive } = this,
      { view: enlarged } = this.state;
    for (const view of enlarged === null ? drive.cameras.keys() : [enlarged]) {
      const {
        position: [x, y],
        turn,
        fx,
        cx,
        width,
      } = new Lens(drive, view, frame, ...drive.size);
      const heading = Math.atan2(turn[7], turn[6]),
        radius = enlarged === null ? this.span / 7 : this.reach;
      pen.fillStyle = ACCENT + (enlarged === null ? "12" : "1c");
      pen.beginPath();
      pen.moveTo(x, y);
      pen.arc(x, y, radius, heading - Math.atan((width - cx) / fx), heading + Math.atan(cx / fx));
      pen.fill();
    }
  }

  trail(positions, rows, strokeStyle) {
    const { pen } = this.surface;
    pen.beginPath();
    for (const row of rows) pen.lineTo(positions[3 * row], positions[3 * row + 1]);
    Object.assign(pen, { strokeStyle, lineWidth: 1.5 / this.scale }).stroke();
  }

  lights(frame) {
    const { lights } = this.drive;
    for (const row of rowsOf(lights, frame))
      this.dot(triple(lights.position, row), 3.5, LIGHT_COLOURS[lights.states[lights.state[row]]]);
  }

  dot([x, y], pixels, colour) {
    const { pen } = this.surface;
    pen.beginPath();
    pen.arc(x, y, pixels / this.scale, 0, 2 * Math.PI);
    Object.assign(pen, { fillStyle: colour }).fill();
  }

  /** Draws a box with a mark at its front, and gives its spot on the screen unless it is the ego or far off. */
  body({ row, track, category }) {
    const { pen, width: across, height: down } = this.surface,
      { pose, size } = this.drive.boxes;
    const [x, y] = triple(pose.position, row),
      distance = Math.hypot(x - this.ego[0], y - this.ego[1]);
    const [length, width] = triple(size, row).map((side) => Math.max(side, 4 / this.scale));
    if (distance > this.reach + length) return [];
    pen.save();
    pen.translate(x, y);
    pen.rotate(headingOf(pose, row));
    pen.fillStyle = track.isEgo ? ACCENT : COLOURS[category];
    pen.fillRect(-length / 2, -width / 2, length, width);
    if (track === this.state.track)
      Object.assign(pen, { strokeStyle: "#fff", lineWidth: 2 / this.scale }).strokeRect(
        -length / 2,
        -width / 2,
        length,
        width,
      );
    pen.fillStyle = "#0d111790";
    if (length > 2.5) pen.fillRect(length * 0.14, -width * 0.4, length * 0.14, width * 0.8);
    pen.restore();
    const spot = this.toScreen.transformPoint({ x, y });
    if (track.isEgo || spot.x < 0 || spot.x > across || spot.y < 0 || spot.y > down) return [];
    return { x: spot.x, y: spot.y, radius: Math.max((length / 2) * this.scale, PICKED_PX), track, category, distance };
  }

  names() {
    const { pen, width, height } = this.surface,
      tags = new Tags(pen, width, height),
      { track: chosen, shown } = this.state;
    const named = this.spots.filter(({ track }) => track === chosen || shown.has("names"));
    named.sort((a, b) => (b.track === chosen) - (a.track === chosen) || a.distance - b.distance);
    for (const { track, category, x, y } of named.slice(0, MOST_NAMED)) {
      // To the outside, clear of the traffic around the ego.
      const isLeft = x < width / 2 - this.scale,
        gap = 1.4 * this.scale + 3;
      tags.add(captionOf(track), isLeft ? x - gap : x + gap, y + 9, COLOURS[category], Number(isLeft));
    }
  }

  ruler() {
    const { pen, height } = this.surface,
      metres = [2, 5, 10, 20, 50, 100].findLast((length) => length <= this.span / 5);
    pen.fillStyle = "#8d9bb0";
    pen.fillRect(10, height - 12, metres * this.scale, 2);
    pen.fillText(`${metres} m`, 10, height - 17);
  }
}
