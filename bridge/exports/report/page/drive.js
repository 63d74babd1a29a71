// The scene, by frame. Places are metres from the ego's first one.

const COLOURS = {
  car: "#6ea8fe",
  truck: "#c792ea",
  bus: "#a78bfa",
  trailer: "#d5dce6",
  construction: "#e8915a",
  emergency: "#ff8fc7",
  bicycle: "#b5e853",
  motorcycle: "#56d364",
  pedestrian: "#ffd54a",
  other: "#8d9bb0",
};
const ACCENT = "#4fd1c5",
  MISSED = "#ff5252",
  INVENTED = "#ff9f1c";
const PIECE_POINTS = 24;

/** The numbers of a frame's rows, in a table with `start`. */
const rowsOf = (table, frame) =>
  Array.from({ length: table.start[frame + 1] - table.start[frame] }, (_, i) => table.start[frame] + i);
const triple = (numbers, row) => [numbers[3 * row], numbers[3 * row + 1], numbers[3 * row + 2]];

/** Forward, left and up, in the world. */
function axesOf(pose, row) {
  const [w, x, y, z] = pose.rotation.subarray(4 * row, 4 * row + 4);
  return [
    [1 - 2 * (y * y + z * z), 2 * (x * y + w * z), 2 * (x * z - w * y)],
    [2 * (x * y - w * z), 1 - 2 * (x * x + z * z), 2 * (y * z + w * x)],
    [2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)],
  ];
}

function headingOf(pose, row) {
  const [forward] = axesOf(pose, row);
  return Math.atan2(forward[1], forward[0]);
}

/** A run of `points`, with a circle on the ground around it. */
function bounded(points, first, stop, kind) {
  let left = Infinity,
    right = -Infinity,
    low = Infinity,
    high = -Infinity;
  for (let index = first; index < stop; index++) {
    const x = points[3 * index],
      y = points[3 * index + 1];
    left = Math.min(left, x);
    right = Math.max(right, x);
    low = Math.min(low, y);
    high = Math.max(high, y);
  }
  return {
    first,
    stop,
    kind,
    x: (left + right) / 2,
    y: (low + high) / 2,
    radius: Math.hypot(right - left, high - low) / 2,
  };
}

/** Polylines, `whole` and cut into short `pieces`, so that a frame's cost does not grow with the map. */
class Lines {
  constructor({ kinds, kind, start, points }) {
    Object.assign(this, { points, whole: [], pieces: [] });
    for (let line = 0; line < kind.length; line++) {
      const stop = start[line + 1];
      this.whole.push(bounded(points, start[line], stop, kinds[kind[line]]));
      for (let first = start[line]; first < stop - 1; first += PIECE_POINTS) {
        this.pieces.push(bounded(points, first, Math.min(first + PIECE_POINTS + 1, stop), kinds[kind[line]]));
      }
    }
  }

  static near(runs, [x, y], reach) {
    return runs.filter((run) => (run.x - x) ** 2 + (run.y - y) ** 2 < (run.radius + reach) ** 2);
  }
}

class Drive {
  constructor(scene, failures) {
    Object.assign(this, scene, { failures, tracks: scene.boxes.tracks });
    this.map = new Lines(scene.map);
    this.layout.map = new Lines(scene.layout.map);
    this.trackNumbers = new Map(this.tracks.map((track, number) => [track.id, number]));
    this.summarise();
    this.nickname();
  }

  /** The frame's boxes, with the ego's. */
  objects(frame) {
    const { boxes } = this;
    return rowsOf(boxes, frame).map((row) => ({
      row,
      track: this.tracks[boxes.track[row]],
      category: this.categories[boxes.category[row]],
    }));
  }

  /** Of a box as a camera saw it. Corner i is 4 * front + 2 * left + top. */
  corners(row, view) {
    const pose = this.boxes.poseByView?.[view] ?? this.boxes.pose,
      centre = triple(pose.position, row);
    const [forward, left, up] = axesOf(pose, row),
      [length, width, height] = triple(this.boxes.size, row),
      corners = [];
    for (let corner = 0; corner < 8; corner++) {
      const x = (corner & 4 ? 0.5 : -0.5) * length,
        y = (corner & 2 ? 0.5 : -0.5) * width,
        z = (corner & 1 ? 0.5 : -0.5) * height;
      corners.push(centre.map((at, axis) => at + x * forward[axis] + y * left[axis] + z * up[axis]));
    }
    return corners;
  }

  /** A picture's 2D labels by track, or null if there are none at all. */
  labelsOf(frame, view) {
    const { labels } = this;
    if (!labels) return null;
    const rows = rowsOf(labels, frame).filter((row) => labels.view[row] === view);
    const label = (row) => ({ box: labels.box.subarray(4 * row, 4 * row + 4), visible: labels.visible[row] });
    return new Map(rows.map((row) => [this.tracks[labels.track[row]], label(row)]));
  }

  /** A data set calls many objects by one name, so those are drawn with their category and a number. */
  nickname() {
    const namesakes = new Map();
    for (const { name } of this.tracks) namesakes.set(name, (namesakes.get(name) ?? 0) + 1);
    this.tracks.forEach((track, number) => {
      track.nickname = namesakes.get(track.name) > 1 ? `${track.category} ${number + 1}` : null;
    });
  }

  /** Gives each track its figures over the whole drive. */
  summarise() {
    const { boxes, labels, tracks } = this,
      ego = this.ego.position,
      at = boxes.pose.position;
    for (const track of tracks)
      Object.assign(track, { rows: [], topSpeed: 0, nearest: Infinity, pictures: labels && 0 });
    for (let frame = 0; frame < this.frames; frame++) {
      for (let row = boxes.start[frame]; row < boxes.start[frame + 1]; row++) {
        const track = tracks[boxes.track[row]];
        const distance = Math.sqrt((at[3 * row] - ego[3 * frame]) ** 2 + (at[3 * row + 1] - ego[3 * frame + 1]) ** 2);
        if (track.rows.push(row) === 1)
          Object.assign(track, { first: frame, category: this.categories[boxes.category[row]] });
        if (distance < track.nearest) Object.assign(track, { nearest: distance, nearestFrame: frame });
        track.last = frame;
        track.topSpeed = Math.max(track.topSpeed, boxes.speed[row]);
      }
    }
    labels?.track.forEach((number, row) => (tracks[number].pictures += labels.visible[row] > 0));
  }
}
