// The cameras' pictures, laid out as in the surround video, or one of them enlarged.

/** A canvas whose pen draws in CSS pixels, at the screen's own resolution. */
class Surface {
  constructor(canvas, onResize) {
    Object.assign(this, { canvas, pen: canvas.getContext("2d"), width: 0, height: 0 });
    new ResizeObserver(([{ contentRect }]) => {
      Object.assign(this, { width: contentRect.width, height: contentRect.height });
      onResize();
    }).observe(canvas);
  }

  /** Wipes it, and says whether it has any room. */
  begin(colour) {
    const { canvas, pen, width, height } = this,
      [across, down] = [width, height].map((side) => Math.round(side * devicePixelRatio));
    if (!across || !down) return false;
    if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
    pen.setTransform(across / width, 0, 0, down / height, 0, 0);
    pen.fillStyle = colour;
    pen.fillRect(0, 0, width, height);
    return true;
  }
}

class Views {
  /** `onPick` gets the number of a view that is clicked. */
  constructor(drive, state, player, onPick) {
    Object.assign(this, { drive, state, player, holder: byId("views") });
    this.figures = drive.cameras.map(({ name }, view) => {
      const canvas = make("canvas", { role: "img", ariaLabel: name });
      const onclick = () => onPick(view),
        onkeydown = (event) => event.key === "Enter" && onclick();
      const figure = make("figure", { onclick, onkeydown, tabIndex: 0 }, canvas, make("figcaption", {}, name));
      return { figure, surface: new Surface(canvas, () => this.paintView(view)) };
    });
    this.holder.style.setProperty("--aspect", drive.size[0] / drive.size[1]);
  }

  arrange() {
    const { view } = this.state,
      rest = this.drive.rows.flat().filter((other) => other !== view);
    const rows = view === null ? this.drive.rows : [[view], rest].filter((row) => row.length);
    const most = Math.max(...rows.map((row) => row.length));
    const columns = rows.map((_, rank) => (view === null ? most : rank ? Math.max(most, 5) : 1));
    this.holder.replaceChildren(
      ...rows.map((row, rank) => {
        const line = make("div", {}, ...row.map((member) => this.figures[member].figure));
        line.style.setProperty("--columns", columns[rank]);
        return line;
      }),
    );
    this.holder.style.setProperty(
      "--tall",
      columns.reduce((sum, count) => sum + 1 / count, 0),
    );
    this.holder.classList.toggle("enlarged", view !== null);
  }

  paint() {
    this.figures.forEach((_, view) => this.paintView(view));
  }

  paintView(view) {
    const { surface } = this.figures[view],
      { pen, width, height } = surface,
      { layers, frame } = this.player;
    if (!surface.begin("#000")) return;
    for (const [
      rank,
      {
        still,
        clip: { corners, size },
      },
    ] of layers.entries()) {
      const share = rank ? this.state.wipe : 1;
      if (still && share) pen.drawImage(still, ...corners[view], size[0] * share, size[1], 0, 0, width * share, height);
      if (rank) Object.assign(pen, { fillStyle: "#fff" }).fillRect(width * share - 0.5, 0, 1, height);
    }
    new Overlays(pen, this.drive, view, frame, width, height).draw(this.state.shown, this.state.track);
  }
}
