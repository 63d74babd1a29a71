// One camera at one frame: from the world to its picture.

const BOX_EDGES = [0, 1, 2, 3, 4, 5, 6, 7].flatMap((a) =>
  [1, 2, 4].filter((bit) => !(a & bit)).map((bit) => [a, a | bit]),
);

class Lens {
  /** Its pixels are those of a picture `width` by `height`. */
  constructor(drive, view, frame, width, height) {
    const camera = drive.cameras[view],
      [fx, fy, cx, cy] = camera.intrinsics;
    const across = width / drive.size[0],
      down = height / drive.size[1];
    Object.assign(this, {
      width,
      height,
      near: drive.layout.near,
      fx: fx * across,
      cx: cx * across,
      fy: fy * down,
      cy: cy * down,
    });
    this.position = triple(camera.position, frame);
    this.turn = camera.fromWorld.subarray(9 * frame, 9 * frame + 9);
  }

  /** [u z, v z, z] for the pixel u, v and the depth z. Unlike pixels, these can be interpolated. */
  project([worldX, worldY, worldZ]) {
    const { turn, position } = this,
      x = worldX - position[0],
      y = worldY - position[1],
      z = worldZ - position[2];
    const depth = turn[6] * x + turn[7] * y + turn[8] * z;
    const right = turn[0] * x + turn[1] * y + turn[2] * z,
      down = turn[3] * x + turn[4] * y + turn[5] * z;
    return [this.fx * right + this.cx * depth, this.fy * down + this.cy * depth, depth];
  }

  /** How far away something can be that is in view at a depth of `far`. */
  reach(far) {
    const { cx, cy, fx, fy } = this;
    return far * Math.hypot(1, Math.max(cx, this.width - cx) / fx, Math.max(cy, this.height - cy) / fy);
  }

  /** Whether no one side of the view cuts off all of these projected points. */
  sees(points) {
    const within = (test) => points.some(test);
    return (
      within((p) => p[2] > this.near) &&
      within((p) => p[0] > 0) &&
      within((p) => p[0] < this.width * p[2]) &&
      within((p) => p[1] > 0) &&
      within((p) => p[1] < this.height * p[2])
    );
  }

  /** Adds to `path` the part of a line between projected points that is in front, and no deeper than `far`. */
  trace(path, a, b, far = Infinity) {
    if (Math.max(a[2], b[2]) < this.near || Math.min(a[2], b[2]) > far) return;
    const [x0, y0] = this.end(a, b, far),
      [x1, y1] = this.end(b, a, far),
      margin = 20;
    if (Math.max(x0, x1) < -margin || Math.min(x0, x1) > this.width + margin) return;
    path.moveTo(x0, y0);
    path.lineTo(x1, y1);
  }

  end(point, other, far) {
    const depth = clamp(point[2], this.near, far),
      share = depth === point[2] ? 0 : (depth - point[2]) / (other[2] - point[2]);
    return [(point[0] + share * (other[0] - point[0])) / depth, (point[1] + share * (other[1] - point[1])) / depth];
  }

  /** Calls `stroke(kind, path)` for each run of lines of one kind, in their own order. */
  lines(lines, far, stroke) {
    let path = null,
      kind = null;
    for (const piece of Lines.near(lines.pieces, this.position, this.reach(far))) {
      if (piece.kind !== kind) {
        if (path) stroke(kind, path);
        path = new Path2D();
        kind = piece.kind;
      }
      let from = this.project(triple(lines.points, piece.first));
      for (let index = piece.first + 1; index < piece.stop; index++) {
        const to = this.project(triple(lines.points, index));
        this.trace(path, from, to, far);
        from = to;
      }
    }
    if (path) stroke(kind, path);
  }

  outline(corners, edges, far) {
    const path = new Path2D();
    for (const [a, b] of edges) this.trace(path, corners[a], corners[b], far);
    return path;
  }
}
