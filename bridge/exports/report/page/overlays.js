// What is drawn over one camera's picture.

const MAP_LINES = {
  lane: "#4fd1c580",
  road_edge: "#ff8fc7",
  drivable_area: "#ff8fc7",
  island: "#ff8fc7",
  crosswalk: "#f0b849",
  white_solid: "#ffffff",
  white_broken: "#ffffff99",
  yellow_solid: "#ffd54a",
  yellow_broken: "#ffd54a99",
};
const MAP_SHOWN_M = 80,
  HIDDEN_SHARE = 0.02,
  MOST_LETTERS = 18,
  MOST_TAGS = 14,
  LEAST_NAMED_PX = 200;
const FRONT_CROSS = [
    [4, 7],
    [5, 6],
  ],
  LAYOUT_EDGES = [...BOX_EDGES, [6, 3], [6, 5]];
const TAG_FONT = "600 11px system-ui, sans-serif";

function captionOf({ nickname, name }) {
  const letters = [...(nickname ?? name)];
  return letters.length > MOST_LETTERS ? `${letters.slice(0, MOST_LETTERS - 1).join("")}…` : letters.join("");
}

/** Small captions that keep inside a picture and clear of each other: the first to ask gets a place. */
class Tags {
  constructor(pen, width, height) {
    Object.assign(this, { pen, width, height, taken: [] });
    pen.font = TAG_FONT;
  }

  /** `share` of its width lies to the left of `at`. */
  add(text, at, bottom, colour, share = 0.5) {
    const { pen } = this,
      width = pen.measureText(text).width + 8,
      height = 15;
    const x = clamp(at - share * width, 0, this.width - width),
      y = clamp(bottom - height - 2, 0, this.height - height);
    const overlaps = (other) => x < other.right && other.x < x + width && Math.abs(other.y - y) < height;
    if (this.taken.length === MOST_TAGS || this.taken.some(overlaps)) return;
    this.taken.push({ x, y, right: x + width });
    pen.fillStyle = "#0d1117cc";
    pen.fillRect(x, y, width, height);
    pen.fillStyle = colour;
    pen.fillText(text, x + 4, y + 11);
  }
}

class Overlays {
  /** `pen` draws in CSS pixels, on a picture `width` by `height`. */
  constructor(pen, drive, view, frame, width, height) {
    Object.assign(this, { pen, drive, view, frame, width, height, tags: new Tags(pen, width, height) });
    this.objects = drive.objects(frame).filter(({ track }) => !track.isEgo);
    for (const object of this.objects) object.corners = drive.corners(object.row, view);
  }

  /** `shown` is a set of the overlays' names, and `chosen` a track or null. */
  draw(shown, chosen) {
    const { drive } = this,
      lens = new Lens(drive, this.view, this.frame, this.width, this.height);
    if (shown.has("layout-map") || shown.has("layout-boxes")) this.layout(shown);
    if (shown.has("map"))
      lens.lines(drive.map, MAP_SHOWN_M, (kind, path) => kind in MAP_LINES && this.stroke(path, MAP_LINES[kind], 1.25));
    const seen = this.seen(lens).sort((a, b) => (a.track === chosen) - (b.track === chosen) || b.depth - a.depth);
    for (const object of seen) {
      const isChosen = object.track === chosen,
        colour = isChosen ? "#ffffff" : COLOURS[object.category];
      this.pen.globalAlpha = object.isHidden && !isChosen ? 0.3 : 1;
      if (shown.has("3d") || isChosen) {
        this.stroke(lens.outline(object.projected, FRONT_CROSS), colour + "70", 1);
        this.stroke(lens.outline(object.projected, BOX_EDGES), colour, isChosen ? 2.5 : 1.5);
      }
      if (shown.has("2d") && object.label) this.rectangle(object.label.box, colour, 1.5);
    }
    this.pen.globalAlpha = 1;
    if (shown.has("failures") && drive.failures) this.failures();
    const hasNames = shown.has("names") && this.width >= LEAST_NAMED_PX;
    for (const object of seen.reverse()) {
      if (object.track === chosen || (hasNames && !object.isHidden)) this.name(object);
    }
  }

  seen(lens) {
    const labels = this.drive.labelsOf(this.frame, this.view);
    return this.objects.flatMap((object) => {
      const projected = object.corners.map((corner) => lens.project(corner)),
        label = labels?.get(object.track);
      if (labels ? !label : !lens.sees(projected)) return [];
      return {
        ...object,
        projected,
        label,
        depth: projected[0][2] + projected[7][2],
        isHidden: label?.visible < HIDDEN_SHARE,
      };
    });
  }

  /** As the model was given them: in the colours and with the pen of its training data. */
  layout(shown) {
    const { pen, drive } = this,
      { map, boxColors, mapFar, boxFar } = drive.layout;
    const [width, height] = drive.cameras[this.view].canvas,
      lens = new Lens(drive, this.view, this.frame, width, height);
    const stroke = (rgb, path) => this.stroke(path, `rgb(${rgb})`, drive.layout.pen);
    pen.save();
    pen.scale(this.width / width, this.height / height);
    if (shown.has("layout-map")) lens.lines(map, mapFar, stroke);
    for (const { category, corners } of shown.has("layout-boxes") ? this.objects : []) {
      const projected = corners.map((corner) => lens.project(corner));
      if (category in boxColors && lens.sees(projected))
        stroke(boxColors[category], lens.outline(projected, LAYOUT_EDGES, boxFar));
    }
    pen.restore();
  }

  failures() {
    const { failures, size } = this.drive;
    for (const row of rowsOf(failures, this.frame).filter((row) => failures.view[row] === this.view)) {
      const box = failures.box.subarray(4 * row, 4 * row + 4);
      const [word, colour] = failures.isInvented[row] ? ["invented", INVENTED] : ["missed", MISSED];
      this.rectangle(box, colour, 2.5);
      this.tags.add(
        word,
        ((box[0] + box[2]) / 2 / size[0]) * this.width,
        (box[3] / size[1]) * this.height + 20,
        colour,
      );
    }
  }

  name({ track, category, label, projected }) {
    const [across, down] = this.drive.size.map((side, axis) => [this.width, this.height][axis] / side);
    const text = captionOf(track) + (label?.visible < 0.95 ? ` ${Math.round(100 * label.visible)}%` : "");
    const ahead = projected.filter((point) => point[2] > this.drive.layout.near);
    const xs = label
      ? [label.box[0] * across, label.box[2] * across]
      : ahead.map(([u, , z]) => clamp(u / z, 0, this.width));
    const top = label ? label.box[1] * down : Math.min(...ahead.map(([, v, z]) => v / z));
    this.tags.add(text, (Math.min(...xs) + Math.max(...xs)) / 2, top, COLOURS[category]);
  }

  /** `box` is in pixels of the video. */
  rectangle([left, top, right, bottom], colour, lineWidth) {
    const path = new Path2D(),
      across = this.width / this.drive.size[0],
      down = this.height / this.drive.size[1];
    path.rect(left * across, top * down, (right - left) * across, (bottom - top) * down);
    this.stroke(path, colour, lineWidth);
  }

  stroke(path, strokeStyle, lineWidth) {
    Object.assign(this.pen, { strokeStyle, lineWidth }).stroke(path);
  }
}
