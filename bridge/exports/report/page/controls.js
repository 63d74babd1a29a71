// The report's buttons and keys.

const OVERLAY_KEYS = {
  "3d": "b",
  "2d": "r",
  names: "l",
  map: "m",
  failures: "f",
  "layout-boxes": "c",
  "layout-map": "x",
};

function wireButtons(report) {
  const { player, pictures, drive } = report;
  for (const [picture, { title }] of pictures) {
    byId("pictures").append(
      make("button", { id: `picture-${picture}`, onclick: () => report.change({ picture }) }, title),
    );
  }
  byId("picture-group").hidden = pictures.size === 1;
  for (const [name, key] of Object.entries(OVERLAY_KEYS)) {
    byId(`show-${name}`).onclick = () => report.toggle(name);
    byId(`show-${name}`).title += ` (${key.toUpperCase()})`;
  }
  byId("wipe").oninput = ({ target }) => report.change({ wipe: target.valueAsNumber });
  byId("play").onclick = () => (player.isPlaying ? report.seek(player.frame) : player.play());
  byId("back").onclick = () => report.seek(player.wanted - 1);
  byId("forward").onclick = () => report.seek(player.wanted + 1);
  byId("speed").onchange = ({ target }) => player.setSpeed(Number(target.value));
  byId("frame").max = drive.frames - 1;
  byId("frame").onchange = ({ target }) => report.seek(target.valueAsNumber || 0);
  byId("frame").onblur = ({ target }) => (target.value = player.wanted);
  byId("last-frame").append(`/ ${drive.frames - 1}`);
  // What the mouse has worked would otherwise keep the keys for itself.
  addEventListener("click", ({ detail, target }) => detail && target.closest("button, #wipe")?.blur());
}

function wireKeys(report) {
  const { player, state, findings } = report,
    pictures = [...report.pictures.keys()];
  const actions = new Map(
    Object.entries({
      " ": () => byId("play").click(),
      arrowleft: (stride) => report.seek(player.wanted - stride),
      arrowright: (stride) => report.seek(player.wanted + stride),
      home: () => report.seek(0),
      end: () => report.seek(Infinity),
      n: () => report.goToFinding(findings.find(({ frame }) => frame > player.wanted)),
      p: () => report.goToFinding(findings.findLast(({ frame }) => frame < player.wanted)),
      v: () => report.change({ picture: pictures[(pictures.indexOf(state.picture) + 1) % pictures.length] }),
      escape: () => report.change(state.view === null ? { track: null } : { view: null }),
    }),
  );
  for (const [name, letter] of Object.entries(OVERLAY_KEYS)) {
    if (!byId(`show-${name}`).closest("[hidden]")) actions.set(letter, () => report.toggle(name));
  }
  report.drive.rows.flat().forEach((view, place) => actions.set(String(place + 1), () => report.enlarge(view)));
  addEventListener("keydown", (event) => {
    const { key, target } = event,
      action = actions.get(key.toLowerCase());
    const isOwnKey = target.matches(key === " " ? "input, button" : "input");
    if (!action || isOwnKey || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action(event.shiftKey ? 10 : 1);
  });
}
