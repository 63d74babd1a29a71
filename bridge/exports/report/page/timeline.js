// The scrubber: the ego's speed, and a lane each for events, missed objects and invented ones.

const FINDING_COLOURS = {
  collision: MISSED,
  red_light: MISSED,
  missed: MISSED,
  invented: INVENTED,
  back_on_road: "#56d364",
  back_on_route: "#56d364",
  route_completed: "#56d364",
};
const colourOf = (finding) => FINDING_COLOURS[finding.kind] ?? "#f0b849";
const LANE_PX = 22,
  SPEED_PX = 34,
  AXIS_PX = 18,
  SNAP_PX = 8;

class Timeline {
  /** `seek` gets a frame. */
  constructor(drive, findings, hasScore, seek) {
    Object.assign(this, { drive, slider: byId("scrubber") });
    const events = findings.filter((finding) => !finding.camera),
      marked = new Set(events.map((event) => event.frame));
    this.lanes = [
      {
        name: "Speed",
        height: SPEED_PX,
        draw: (top) => this.bars((frame) => drive.ego.speed[frame], top, SPEED_PX, ACCENT + "55"),
      },
    ];
    if (hasScore)
      this.lanes.push({
        name: "Events",
        height: LANE_PX,
        has: (frame) => marked.has(frame),
        draw: (top) => this.marks(events, top),
      });
    if (drive.failures)
      this.lanes.push(this.failureLane("Missed", 0, MISSED), this.failureLane("Invented", 1, INVENTED));
    let top = 0;
    for (const lane of this.lanes) {
      lane.top = top;
      top += lane.height;
      byId("lanes").appendChild(make("div", {}, lane.name)).style.height = `${lane.height}px`;
    }
    Object.assign(this.slider, { ariaValueMin: 0, ariaValueMax: drive.frames - 1 }).style.height = `${top + AXIS_PX}px`;
    this.surface = new Surface(byId("chart"), () => this.paint());
    this.slider.onpointerdown = (event) => {
      if (event.button) return;
      this.slider.setPointerCapture(event.pointerId);
      seek(this.snapped(event));
    };
    this.slider.onpointermove = (event) =>
      this.slider.hasPointerCapture(event.pointerId) && seek(this.frameAt(event.clientX));
  }

  failureLane(name, isInvented, colour) {
    const { failures, frames } = this.drive;
    const counts = Array.from(
      { length: frames },
      (_, frame) => rowsOf(failures, frame).filter((row) => failures.isInvented[row] === isInvented).length,
    );
    return {
      name,
      height: LANE_PX,
      has: (frame) => counts[frame],
      draw: (top) => this.bars((frame) => counts[frame], top, LANE_PX, colour),
    };
  }

  /** Each frame has an equal share of the width. */
  frameAt(clientX) {
    const { left, width } = this.slider.getBoundingClientRect();
    return clamp(Math.floor(((clientX - left) / width) * this.drive.frames), 0, this.drive.frames - 1);
  }

  /** A press just beside something in a lane means that. */
  snapped({ clientX, clientY }) {
    const y = clientY - this.slider.getBoundingClientRect().top,
      frame = this.frameAt(clientX);
    const lane = this.lanes.find(({ top, height }) => top <= y && y < top + height);
    const first = this.frameAt(clientX - SNAP_PX),
      last = this.frameAt(clientX + SNAP_PX);
    const marked = Array.from({ length: last - first + 1 }, (_, index) => first + index).filter((near) =>
      lane?.has?.(near),
    );
    return marked.sort((a, b) => Math.abs(a - frame) - Math.abs(b - frame))[0] ?? frame;
  }

  show(frame) {
    byId("playhead").style.left = `${(100 * (frame + 0.5)) / this.drive.frames}%`;
    this.slider.ariaValueNow = frame;
  }

  paint() {
    const { pen, width, height } = this.surface,
      { frames, fps } = this.drive;
    if (!this.surface.begin("#111720")) return;
    const step =
      [0.1, 0.5, 1, 2, 5, 10, 30, 60, 300, 1800].find((seconds) => ((seconds * fps) / frames) * width > 60) ?? 7200;
    pen.font = "11px system-ui, sans-serif";
    for (let tick = 0; tick * step * fps < frames; tick++) {
      const x = ((tick * step * fps + 0.5) / frames) * width;
      Object.assign(pen, { fillStyle: "#273140" }).fillRect(x, 0, 1, height);
      Object.assign(pen, { fillStyle: "#8d9bb0" }).fillText(`${+(tick * step).toFixed(1)} s`, x + 4, height - 5);
    }
    for (const lane of this.lanes) {
      lane.draw(lane.top);
      Object.assign(pen, { fillStyle: "#273140" }).fillRect(0, lane.top + lane.height - 1, width, 1);
    }
  }

  /** A column of pixels shows the most of its frames, so that no single frame is lost in a long drive. */
  bars(valueOf, top, height, fillStyle) {
    const { pen, width } = this.surface,
      { frames } = this.drive,
      columns = new Float32Array(Math.min(frames, Math.ceil(width / 2)));
    for (let frame = 0; frame < frames; frame++) {
      const column = Math.floor((frame * columns.length) / frames);
      columns[column] = Math.max(columns[column], valueOf(frame));
    }
    const most = Math.max(1, ...columns),
      each = width / columns.length;
    pen.beginPath();
    columns.forEach(
      (value, column) =>
        value && pen.rect(column * each, top + height - 1, each, -Math.max(3, (value / most) * (height - 5))),
    );
    Object.assign(pen, { fillStyle }).fill();
  }

  marks(events, top) {
    const { pen, width } = this.surface;
    for (const event of events) {
      pen.beginPath();
      pen.arc(((event.frame + 0.5) / this.drive.frames) * width, top + LANE_PX / 2, 5, 0, 2 * Math.PI);
      Object.assign(pen, { fillStyle: colourOf(event) }).fill();
    }
  }
}
