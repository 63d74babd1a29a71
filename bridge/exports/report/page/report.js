// Joins the parts of the report, and keeps its address in step with what it shows.

class Report {
  constructor({ facts, clips, canFilm, scene, findings, failures }) {
    const drive = (this.drive = new Drive(scene, failures));
    const made = Object.fromEntries(Object.entries(clips).map(([key, clip]) => [key, new Clip(clip, drive.fps)]));
    this.pictures = picturesOf(made);
    this.findings = findings;
    const [picture] = this.pictures.keys();
    this.usual = { picture, show: picture === "none" ? "3d,names,map,failures" : "3d,names,failures" };
    const state = (this.state = { picture: null, shown: new Set(), view: null, track: null, wipe: 0.5 });
    const player = (this.player = new Player(
      drive,
      () => this.paint(),
      () => this.showState(),
    ));
    this.views = new Views(drive, state, player, (view) => this.enlarge(view));
    this.plan = new Plan(drive, state, player, (track) => this.change({ track }));
    this.timeline = new Timeline(drive, findings, Boolean(facts.score), (frame) => this.seek(frame));
    fillHead(facts, drive);
    fillFoot(facts);
    fillObjects(drive, facts.adherence, (track) => this.goTo(track.nearestFrame, track));
    this.followers = [
      fillFindings(findings, drive, (finding) => this.goToFinding(finding)),
      fillPrompts(facts.prompts ?? {}, drive),
    ];
    const isAbsent = {
      "findings-card": !facts.score && !failures,
      "prompts-card": !facts.prompts,
      "can-film": !canFilm,
      "show-2d": !drive.labels,
      "show-failures": !failures,
      conditions: drive.layout.isReadyMade,
      "ego-speed": drive.frames === 1,
    };
    for (const [id, hidden] of Object.entries(isAbsent)) byId(id).hidden = hidden;
    wireButtons(this);
    wireKeys(this);
    link.watch((values) => this.follow(values));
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
    const { drive, state } = this,
      view = drive.cameras.findIndex(({ name }) => name === finding.camera);
    this.goTo(
      finding.frame,
      drive.tracks[drive.trackNumbers.get(finding.track)] ?? null,
      state.view === null || view < 0 ? state.view : view,
    );
  }

  enlarge(view) {
    this.change({ view: view === this.state.view ? null : view });
  }

  toggle(name) {
    const shown = new Set(this.state.shown);
    if (!shown.delete(name)) shown.add(name);
    this.change({ shown });
  }

  change(changes) {
    const { state } = this,
      before = { ...state };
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
    if (document.activeElement !== byId("frame")) byId("frame").value = frame;
    byId("time").textContent = fixed(2, " s")(this.drive.time[frame]);
    byId("ego-speed").textContent = fixed(0, " km/h")(this.drive.ego.speed[frame] * 3.6);
    byId("stage").dataset.frame = frame;
  }

  writeLink() {
    const { state, usual } = this,
      show = Object.keys(OVERLAY_KEYS)
        .filter((name) => state.shown.has(name))
        .join();
    link.write({
      frame: this.player.wanted,
      view: this.drive.cameras[state.view]?.name,
      object: state.track?.id,
      picture: state.picture === usual.picture ? null : state.picture,
      show: show === usual.show ? null : show,
    });
  }

  follow(values) {
    const { drive, usual } = this,
      view = drive.cameras.findIndex(({ name }) => name === values.get("view"));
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
  return new Map(
    [
      video && ["video", { title: video.title, clips: [video] }],
      recorded && ["recorded", { title: recorded.title, clips: [recorded] }],
      video && recorded && ["split", { title: `${recorded.title} | ${video.title}`, clips: [video, recorded] }],
      ["none", { title: "Off", clips: [] }],
    ].filter(Boolean),
  );
}

let report = null;
unpack(pageData())
  .then((data) => (report = new Report(data)))
  .catch((error) => {
    showFault(`This browser cannot show the report: ${error.message}`);
    throw error;
  });
