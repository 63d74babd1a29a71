// A batch's jobs: figures, filters and the table.

const RESULT_TONES = { failed: "bad", flagged: "warn", pending: "", done: "good" },
  RESULTS = Object.keys(RESULT_TONES);
const batch = pageData(),
  { jobs } = batch,
  hasThumbnails = jobs.some((job) => job.thumbnail);
const chosen = { result: "all", words: "" };

const resultOf = (job) => (job.status === "done" && job.adherence?.flagged ? "flagged" : job.status);
const fileOf = (job, name) => `./${encodeURIComponent(job.folder.toWellFormed())}/${name}`;
const linked = (job, properties, child) =>
  batch.files && job.hasReport
    ? make("a", { ...properties, href: fileOf(job, batch.files.report) }, child)
    : make("span", properties, child);

function jobCell(job) {
  const src =
    job.thumbnail && (batch.files ? fileOf(job, batch.files.thumbnail) : `data:image/jpeg;base64,${job.thumbnail}`);
  const picture =
    hasThumbnails &&
    linked(job, { className: "thumbnail", tabIndex: -1 }, src && make("img", { loading: "lazy", alt: "", src }));
  const told = make("small", {}, [job.source, job.scene, job.parameters].filter(Boolean).join(" · "));
  return make("div", { className: "job" }, picture, make("div", {}, linked(job, {}, job.folder), told));
}

/** A column of numbers from 0 to `full`, each over a bar. */
function metered(title, value, digits, full) {
  const cell = (job) => {
    const bar = make("i");
    bar.style.width = `${(100 * value(job)) / full}%`;
    return make(
      "span",
      {},
      fixed(digits)(value(job)),
      isKnown(value(job)) && make("span", { className: "meter" }, bar),
    );
  };
  return { title, value, format: fixed(digits), cell };
}

const capitalised = (word) => word[0].toUpperCase() + word.slice(1);
const textColumn = (key, only) => ({ title: capitalised(key), value: (job) => job[key], only });
/** What all jobs share stands in the page's head, not in a column. */
const VARIANTS = ["weather", "rig", "seed"],
  isShared = (key) => jobs.every((job) => job[key] === jobs[0][key]);

const COLUMNS = [
  { title: "Job", value: (job) => job.folder, cell: jobCell },
  {
    title: "Result",
    value: resultOf,
    rank: (job) => RESULTS.indexOf(resultOf(job)),
    cell: (job) => pill(resultOf(job), RESULT_TONES[resultOf(job)]),
  },
  metered("Adherence", (job) => job.adherence?.score, 2, 1),
  { title: "Recall", value: (job) => job.adherence?.recall, format: percent },
  { title: "Precision", value: (job) => job.adherence?.precision, format: percent },
  metered("Driving score", (job) => job.score?.driving_score, 1, 100),
  { title: "Route", value: (job) => job.score?.route_completion, format: percent },
  { title: "Collisions", value: (job) => job.score?.collisions, format: whole },
  { title: "Red lights", value: (job) => job.score?.red_lights, format: whole },
  { title: "Off road", value: (job) => job.score?.off_road_share, format: percent },
  { title: "Least TTC (s)", value: (job) => job.score?.least_time_to_collision_s, format: fixed(2) },
  { title: "Comfort", value: (job) => job.score?.comfortable_share, format: percent },
  { title: "Case", value: (job) => job.case, format: whole },
  ...VARIANTS.map((key) => textColumn(key, isShared(key) ? "csv" : null)),
  { title: "Tries", hint: "How many seeds were tried", value: (job) => job.tries, format: whole },
  { title: "Frames", value: (job) => job.frames, format: whole },
  { title: "Remarks", hint: "Warnings, repairs and notes", value: (job) => job.remarks, format: whole },
  { title: "Time (s)", hint: "How long the job took", value: (job) => job.time_s, format: fixed(1) },
  ...["source", "scene", "parameters", "fault", "cause"].map((key) => textColumn(key, "csv")),
];

function meanTile(name, value, digits) {
  const values = jobs
    .filter((job) => job.status === "done")
    .map(value)
    .filter(isKnown);
  const mean = values.reduce((sum, each) => sum + each, 0) / values.length,
    least = values.reduce((a, b) => Math.min(a, b), Infinity);
  return values.length ? [tile(name, mean.toFixed(digits), `mean; least ${least.toFixed(digits)}`)] : [];
}

function fillHead(counts) {
  document.title = `${batch.title} · simreal`;
  byId("title").append(batch.title);
  const told = [
    `batch ${batch.command}`,
    batch.model && `model ${batch.model}`,
    ...batch.settings.map((pair) => pair.join(" ")),
    ...VARIANTS.filter(isShared).map((key) => jobs[0]?.[key] && `${key} ${jobs[0][key]}`),
  ];
  byId("pills").append(...told.filter(Boolean).map((text) => pill(text)));
  const frames = jobs.reduce((sum, job) => sum + (job.frames ?? 0), 0),
    share = (count) => percent(count / jobs.length);
  const meanings = { flagged: "done, but under the threshold" };
  byId("tiles").append(
    tile("Jobs", whole(jobs.length), counted(frames, "frame")),
    ...RESULTS.toReversed()
      .filter((result) => counts[result] || result === "done" || result === "failed")
      .map((result) =>
        tile(
          result,
          whole(counts[result]),
          meanings[result] ?? share(counts[result]),
          counts[result] ? RESULT_TONES[result] : "",
        ),
      ),
    ...meanTile("Adherence", (job) => job.adherence?.score, 2),
    ...meanTile("Driving score", (job) => job.score?.driving_score, 1),
  );
  byId("hint").hidden = !batch.files || jobs.every((job) => job.hasReport || job.status !== "done");
}

function applyFilters() {
  const words = chosen.words.toLowerCase().split(/\s+/);
  const textOf = (job) =>
    (job.text ??= [job.folder, job.source, job.scene, job.parameters, job.weather, job.rig, job.fault, job.cause]
      .join(" ")
      .toLowerCase());
  table.filter(
    (job) =>
      (chosen.result === "all" || resultOf(job) === chosen.result) && words.every((word) => textOf(job).includes(word)),
  );
  for (const button of byId("results").children) button.ariaPressed = button.value === chosen.result;
  byId("count").textContent = `${whole(table.listed.length)} of ${counted(jobs.length, "job")}`;
}

function writeLink() {
  const { order } = table,
    sort = order && (order.falls ? "-" : "") + order.column.title;
  link.write({ result: chosen.result === "all" ? null : chosen.result, filter: chosen.words || null, sort });
}

function choose(changes) {
  Object.assign(chosen, changes);
  applyFilters();
  writeLink();
}

const counts = Object.fromEntries(
  RESULTS.map((result) => [result, jobs.filter((job) => resultOf(job) === result).length]),
);
const table = new Table(byId("jobs"), COLUMNS, jobs, {
  pageRows: 100,
  onSort: writeLink,
  noteOf: (job) => job.cause && `${job.fault}: ${job.cause}`,
});
fillHead(counts);
for (const result of ["all", ...RESULTS.filter((result) => counts[result])]) {
  byId("results").append(make("button", { value: result, onclick: () => choose({ result }) }, capitalised(result)));
}
byId("search").oninput = ({ target }) => choose({ words: target.value });
byId("save").onclick = () => table.save("jobs.csv");
link.watch((values) => {
  const sort = values.get("sort") ?? "Result";
  Object.assign(chosen, {
    result: counts[values.get("result")] > 0 ? values.get("result") : "all",
    words: values.get("filter") ?? "",
  });
  byId("search").value = chosen.words;
  table.sort(sort.replace(/^-/, ""), sort.startsWith("-"));
  applyFilters();
});
