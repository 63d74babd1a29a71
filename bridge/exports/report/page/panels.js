// The report's text: figures, findings, prompts, objects and remarks.

const FINDINGS_AT_ONCE = 200;

function dot(colour) {
  const element = make("i", { className: "dot" });
  element.style.background = colour;
  return element;
}

function fillHead(facts, drive) {
  document.title = `${facts.title} · simreal`;
  byId("title").append(facts.title);
  const told = [
    facts.command,
    facts.model && `model ${facts.model}`,
    facts.seed && `seed ${facts.seed}`,
    facts.agent && `agent ${facts.agent}`,
  ];
  byId("pills").append(...told.filter(Boolean).map((text) => pill(text)));
  const note = facts.model === "preview" ? "a shaded drawing of the scene, made by no model" : facts.modelNote;
  if (note)
    byId("faults").append(
      make("p", { className: "banner", id: "model-note" }, make("b", {}, facts.model), `: ${note}`),
    );
  const objects = drive.tracks.filter((track) => !track.isEgo),
    warnings = facts.remarks.filter(([kind]) => kind === "Warning").length;
  byId("tiles").append(
    ...(facts.score ? scoreTiles(facts.score) : []),
    ...(facts.adherence ? adherenceTiles(facts.adherence) : []),
    tile(
      "Length",
      `${+(drive.frames / drive.fps).toFixed(1)} s`,
      `${counted(drive.frames, "frame")}, ${+drive.fps.toFixed(2)} fps`,
    ),
    tile("Objects", whole(objects.length), counted(drive.cameras.length, "camera")),
    tile("Remarks", whole(facts.remarks.length), counted(warnings, "warning"), warnings ? "warn" : ""),
  );
}

function scoreTiles(score) {
  const nearest = score.least_time_to_collision,
    lights = isKnown(score.red_lights) ? counted(score.red_lights, "red light") : "lights not scored";
  return [
    tile("Driving score", fixed(1)(score.driving_score), `${percent(score.route_completion)} of the route`),
    tile("Collisions", whole(score.collisions), lights, score.collisions ? "bad" : "good"),
    tile("Least TTC", fixed(2, " s")(nearest?.seconds), nearest ? `with ${nearest.name}` : "never within 5 s"),
    tile("Comfortable", percent(score.comfort.comfortable_share), `${percent(score.off_road?.share)} off the road`),
  ];
}

function adherenceTiles({ score, threshold, flagged, overall }) {
  const verdict = isKnown(threshold)
    ? `${flagged ? "flagged: under" : "threshold"} ${threshold}`
    : `AP ${fixed(2)(overall.ap)}`;
  const overlaps = [overall.road_iou, overall.vehicle_iou];
  return [
    tile("Adherence", fixed(2)(score), verdict, flagged ? "bad" : isKnown(threshold) && isKnown(score) ? "good" : ""),
    tile("Recall", percent(overall.recall), `${whole(overall.missed)} of ${whole(overall.labels)} missed`),
    tile("Precision", percent(overall.precision), `${whole(overall.invented)} invented`),
    ...(overlaps.some(isKnown) ? [tile("Road IoU", fixed(2)(overlaps[0]), `vehicles ${fixed(2)(overlaps[1])}`)] : []),
  ];
}

function fillFoot(facts) {
  const tones = { Warning: "warn", Repair: "accent", Note: "" };
  for (const [kind, text] of facts.remarks)
    byId("remarks").append(make("li", {}, pill(kind, tones[kind]), make("span", {}, text)));
  fillPairs(byId("details"), facts.details);
  fillPairs(byId("inputs"), facts.inputs);
  byId("inputs-title").hidden = !facts.inputs.length;
}

/** Returns a function that marks the findings of a frame. */
function fillFindings(findings, drive, onPick) {
  const list = byId("findings"),
    more = byId("more-findings"),
    items = [];
  const item = (finding) => {
    const until = finding.last > finding.frame && `until ${fixed(1, " s")(drive.time[finding.last])}`;
    const where = [finding.camera, until].filter(Boolean).join(" · ");
    const words = make("span", {}, finding.text, make("small", {}, where));
    return make(
      "button",
      { onclick: () => onPick(finding) },
      make("time", {}, fixed(1, " s")(drive.time[finding.frame])),
      dot(colourOf(finding)),
      words,
    );
  };
  more.onclick = () => {
    const next = findings.slice(items.length, items.length + FINDINGS_AT_ONCE).map(item);
    items.push(...next);
    list.append(...next);
    Object.assign(more, {
      hidden: items.length === findings.length,
      textContent: `Show more (${whole(findings.length - items.length)} left)`,
    });
  };
  more.onclick();
  return (frame) =>
    items.forEach((button, index) =>
      button.classList.toggle("now", findings[index].frame <= frame && frame <= findings[index].last),
    );
}

/** Returns a function that shows the prompts of a frame. */
function fillPrompts(prompts, drive) {
  const lines = drive.cameras.map(({ name }) => ({
    name,
    text: make("dd"),
    changes: Object.hasOwn(prompts, name) ? prompts[name] : [],
  }));
  for (const { name, text } of lines) byId("prompts").append(make("dt", {}, name), text);
  return (frame) => {
    for (const { text, changes } of lines) {
      const prompt = changes.findLast((change) => change.frame <= frame)?.text ?? "";
      if (text.textContent !== prompt) text.textContent = prompt;
    }
  };
}

function fillObjects(drive, adherence, onPick) {
  const judged = new Map(adherence?.objects.map((tally) => [tally.track, tally]));
  const rounded = (value) => +value.toFixed(2),
    tracks = drive.tracks.filter((track) => !track.isEgo);
  const columns = [
    {
      title: "Name",
      value: (track) => track.name,
      cell: (track) => make("span", { className: "named" }, dot(COLOURS[track.category]), track.name),
    },
    { title: "Shown as", value: (track) => track.nickname },
    { title: "Track", value: (track) => track.id, only: "csv" },
    { title: "Category", value: (track) => track.category },
    { title: "Size (m)", value: (track) => triple(drive.boxes.size, track.rows[0]).map(fixed(1)).join(" × ") },
    { title: "From (s)", value: (track) => rounded(drive.time[track.first]), format: fixed(1) },
    { title: "To (s)", value: (track) => rounded(drive.time[track.last]), format: fixed(1) },
    {
      title: "Top speed (km/h)",
      value: (track) => (track.rows.length > 1 ? rounded(track.topSpeed * 3.6) : null),
      format: fixed(0),
    },
    {
      title: "Nearest (m)",
      hint: "From the ego's rear axle to the box's centre",
      value: (track) => rounded(track.nearest),
      format: fixed(1),
    },
    {
      title: "Pictures",
      hint: "In how many pictures some of it is visible",
      value: (track) => track.pictures,
      format: whole,
    },
    { title: "Drawn", value: (track) => judged.get(track.id)?.drawn, format: whole },
    { title: "Missed", value: (track) => judged.get(track.id)?.missed, format: whole },
    { title: "Recall", value: (track) => judged.get(track.id)?.recall, format: percent },
  ];
  const table = new Table(byId("objects"), columns, tracks, { pageRows: 25, onPick });
  table.sort("Nearest (m)", false);
  byId("objects").hidden = !tracks.length;
  byId("save-objects").onclick = () => table.save("objects.csv");
}
