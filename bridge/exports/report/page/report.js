// Joins the parts of the report, and answers its buttons, its keys and its address.

const OVERLAY_KEYS = { "3d": "b", "2d": "r", names: "l", map: "m", failures: "f", "layout-boxes": "c", "layout-map": "x" };

class Report {
  constructor({ facts, clips, canFilm, scene, findings, failures }) {
    const drive = (this.drive = new Drive(scene, failures));
    const made = Object.fromEntries(Object.entries(clips).map(([key, clip]) => [key, new Clip(clip, drive.fps)]));
    this.pictures = picturesOf(made);
    this.findings = findings;
    this.usual = { picture: this.pictures.keys().next().value, show: ["3d", "names", "failures", ...(made.video || made.recorded ? [] : ["map"])].join() };
    const state = (this.state = { picture: null, shown: new Set(), view: null, track: null, wipe: 0.5 });
    const player = (this.player = new Player(drive, () => this.paint(), () => this.showState()));
    this.views = new Views(drive, state, player, (view) => this.change({ view: view === state.view ? null : view }));
    this.plan = new Plan(drive, state, player, (track) => this.change({ track }));
    this.timeline = new Timeline(drive, findings, Boolean(facts.score), (frame) => this.seek(frame));
    fillHead(facts, drive);
    fillFoot(facts);
    fillObjects(drive, facts.adherence, (track) => this.goTo(track.nearestFrame, track));
    this.followers = [fillFindings(findings, drive, (finding) => this.goToFinding(finding)), fillPrompts(facts.prompts ?? {}, drive)];
    const isAbsent = { "findings-card": !facts.score && !failures, "prompts-card": !facts.prompts, "can-film": !canFilm };
    Object.assign(isAbsent, { "show-2d": !drive.labels, "show-failures": !failures, conditions: drive.layout.isReadyMade });
    for (const [id, hidden] of Object.entries(isAbsent)) byId(id).hidden = hidden;
    this.wireControls();
    addEventListener("keydown", (event) => this.onKey(event));
    link.watch((values) => this.follow(values));
  }

  wireControls() {
    const { player } = this;
    for (const [picture, { title }] of this.pictures) {
      byId("pictures").append(make("button", { id: `picture-${picture}`, onclick: () => this.change({ picture }) }, title));
    }
    byId("picture-group").hidden = this.pictures.size === 1;
    for (const [name, key] of Object.entries(OVERLAY_KEYS)) {
      Object.assign(byId(`show-${name}`), { onclick: () => this.toggle(name) }).title += ` (${key.toUpperCase()})`;
    }
    byId("wipe").oninput = ({ target }) => this.change({ wipe: target.valueAsNumber });
    byId("play").onclick = () => (player.isPlaying ? this.seek(player.frame) : player.play());
    byId("back").onclick = () => this.seek(player.wanted - 1);
    byId("forward").onclick = () => this.seek(player.wanted + 1);
    byId("speed").onchange = ({ target }) => player.setSpeed(Number(target.value));
    Object.assign(byId("frame"), { max: this.drive.frames - 1, onchange: ({ target }) => this.seek(target.valueAsNumber || 0) });
    byId("last-frame").append(`/ ${this.drive.frames - 1}`);
  }

  onKey(event) {
    const { player, state } = this, { key, target } = event, stride = event.shiftKey ? 10 : 1;
    const isOwnKey = target.matches("input, select") || (key === " " && target.matches("summary, button:focus-visible"));
    if (isOwnKey || event.ctrlKey || event.metaKey || event.altKey) return;
    const keys = [...this.pictures.keys()], views = this.drive.rows.flat();
    const actions = new Map(Object.entries({
      " ": () => byId("play").click(),
      arrowleft: () => this.seek(player.wanted - stride),
      arrowright: () => this.seek(player.wanted + stride),
      home: () => this.seek(0),
      end: () => this.seek(Infinity),
      n: () => this.goToFinding(this.findings.find(({ frame }) => frame > player.wanted)),
      p: () => this.goToFinding(this.findings.findLast(({ frame }) => frame < player.wanted)),
      v: () => this.change({ picture: keys[(keys.indexOf(state.picture) + 1) % keys.length] }),
      escape: () => this.change(state.view === null ? { track: null } : { view: null }),
    }));
    for (const [name, letter] of Object.entries(OVERLAY_KEYS)) actions.set(letter, () => byId(`show-${name}`).offsetParent && this.toggle(name));
    views.forEach((view, place) => actions.set(String(place + 1), () => this.change({ view: view === state.view ? null : view })));
    if (!actions.has(key.toLowerCase())) return;
    event.preventDefault();
    // A button that was clicked would otherwise take the next space for itself.
    if (target.matches("button")) target.blur();
    actions.get(key.toLowerCase())();
  }

  seek(frame) {
    this.player.seek(frame);
    this.timeline.show(this.player.wanted);
    this.writeLink();
  }

  goTo(frame, track, view = this.state.view) {
    this.seek(frame);
    this.change({ track, view });
    byId("stage").scrollIntoView({ block: "nearest" });
  }

  goToFinding(finding) {
    if (!finding) return;
    const { drive, state } = this, view = drive.cameras.findIndex(({ name }) => name === finding.camera);
    this.goTo(finding.frame, drive.tracks[drive.trackNumbers.get(finding.track)] ?? null, state.view === null || view < 0 ? state.view : view);
  }

  toggle(name) {
    const shown = new Set(this.state.shown);
    if (!shown.delete(name)) shown.add(name);
    this.change({ shown });
  }

  change(changes) {
    const { state } = this, before = { ...state };
    Object.assign(state, changes);
    if (state.view !== before.view || before.picture === null) this.views.arrange();
    this.showState();
    if (state.picture === before.picture) this.paint();
    else this.player.use(this.pictures.get(state.picture).clips);
  }

  showState() {
    const { state, player } = this;
    for (const picture of this.pictures.keys()) byId(`picture-${picture}`).ariaPressed = picture === state.picture;
    for (const name of Object.keys(OVERLAY_KEYS)) byId(`show-${name}`).ariaPressed = state.shown.has(name);
    byId("wipe").hidden = state.picture !== "split";
    byId("play").ariaLabel = player.isPlaying ? "Pause" : "Play";
    this.writeLink();
  }

  paint() {
    const { frame, wanted } = this.player;
    this.views.paint();
    this.plan.paint();
    this.timeline.show(wanted);
    for (const follow of this.followers) follow(frame);
    if (frame === wanted && (byId("stage").dataset.frame !== String(frame) || document.activeElement !== byId("frame"))) byId("frame").value = frame;
    byId("time").textContent = fixed(2, " s")(this.drive.time[frame]);
    byId("ego-speed").textContent = fixed(0, " km/h")(this.drive.ego.speed[frame] * 3.6);
    byId("stage").dataset.frame = frame;
  }

  writeLink() {
    const { state, usual } = this, show = Object.keys(OVERLAY_KEYS).filter((name) => state.shown.has(name));
    const isUsual = [...show].sort().join() === usual.show.split(",").sort().join();
    link.write({
      frame: this.player.wanted,
      view: this.drive.cameras[state.view]?.name,
      object: state.track?.id,
      picture: state.picture === usual.picture ? null : state.picture,
      show: isUsual ? null : show.join(),
    });
  }

  follow(values) {
    const { drive, usual } = this, view = drive.cameras.findIndex(({ name }) => name === values.get("view"));
    this.seek(Number(values.get("frame")) || 0);
    this.change({
      view: view < 0 ? null : view,
      track: drive.tracks[drive.trackNumbers.get(values.get("object"))] ?? null,
      picture: this.pictures.has(values.get("picture")) ? values.get("picture") : usual.picture,
      shown: new Set((values.get("show") ?? usual.show).split(",")),
    });
  }
}

/** What can lie under the overlays, with the usual choice first. */
function picturesOf({ video, recorded }) {
  return new Map([
    video && ["video", { title: video.title, clips: [video] }],
    recorded && ["recorded", { title: recorded.title, clips: [recorded] }],
    video && recorded && ["split", { title: `${recorded.title} | ${video.title}`, clips: [video, recorded] }],
    ["none", { title: "Off", clips: [] }],
  ].filter(Boolean));
}

let report = null;
unpack(pageData()).then((data) => (report = new Report(data))).catch((error) => {
  showFault(`This browser cannot show the report: ${error.message}`);
  throw error;
});
