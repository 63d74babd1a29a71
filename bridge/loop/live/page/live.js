// Asks for each step's news and shows it. Whatever comes from the run is set as text, never as markup.

import { stopTelling, tell } from "./keys.js";
import { showMap } from "./map.js";

const STATUS = {
  ready: ["Ready", "Press an arrow key to drive", "With no key down, the car keeps its speed."],
  running: ["Running", "", ""],
  paused: ["Paused", "Paused", "Press P to go on."],
  away: ["Waiting", "Waiting for the keyboard", "Click on this page to go on."],
  ended: ["Storing", "Storing the run", ""],
  stored: ["Stored", "The run is stored", ""],
  lost: ["Not stored", "The run was cut short and is not stored", "The terminal says why."],
  gone: ["No connection", "simreal is no longer answering", "The terminal says why."],
};
const COMMANDS = {
  follow: "Follow the lane", left: "Turn left", right: "Turn right", straight: "Go straight on",
  change_left: "Change to the left lane", change_right: "Change to the right lane",
};

const element = (id) => document.getElementById(id);
const write = (id, text) => (element(id).textContent = text);
const percent = (share) => `${100 * share}%`;
const sentence = (text) => text[0].toUpperCase() + text.slice(1);
const make = (tag, fields = {}, ...children) => {
  const made = Object.assign(document.createElement(tag), fields);
  made.append(...children);
  return made;
};
let pictures = null, shownEvents = "", recent = [];

function showStatus(status, ending) {
  const [word, headline, detail] = STATUS[status];
  document.body.dataset.status = status;
  write("status", word);
  write("headline", headline);
  write("detail", detail || (ending ? `${sentence(ending)}.` : ""));
  write("pause", status === "paused" ? "Go on" : "Pause");
  element("pause").disabled = element("end").disabled = !["ready", "running", "paused", "away"].includes(status);
}

// Every view is as high as the others, and the widest row sets that height.
function layOut(rows) {
  const widest = Math.max(...rows.map((row) => row.reduce((sum, view) => sum + view.aspect, 0)));
  element("views").style.setProperty("--aspect", widest / rows.length);
  const figure = ({ name, aspect }) => {
    const made = make("figure", {}, make("img", { alt: name }), make("figcaption", {}, name));
    made.style.width = `calc(${percent(aspect / widest)} - 3px)`;
    made.firstChild.style.aspectRatio = aspect;
    return made;
  };
  element("views").append(...rows.map((row) => make("div", {}, ...row.map(figure))));
  return element("views").querySelectorAll("img");
}

function showScore({ driving_score, route_completion, collisions, least_time_to_collision: least, events }) {
  write("score", driving_score.toFixed(1));
  write("completion", `Route ${Math.floor(100 * route_completion)}%`);
  element("route").style.width = percent(route_completion);
  write("collisions", collisions);
  element("collisions").classList.toggle("bad", collisions > 0);
  write("closest", least ? `Closest: ${least.seconds.toFixed(1)} s to ${least.name}` : "No close call");
  if (shownEvents === (shownEvents = JSON.stringify(events))) return;
  const row = ({ kind, name, time_s }) => {
    const text = sentence(kind.replaceAll("_", " ")) + (name ? ` with ${name}` : "");
    return make("li", { className: kind }, `${time_s.toFixed(1)} s`, make("span", { title: text }, text));
  };
  element("events").replaceChildren(...events.map(row).reverse());
}

// Says so when the model or the agent is too slow for real time.
function pace({ status, time_s }) {
  recent = status === "running" ? [...recent.slice(-9), [performance.now() / 1000, time_s]] : [];
  const share = recent.length > 4 ? (time_s - recent[0][1]) / (recent.at(-1)[0] - recent[0][0]) : 1;
  return share < 0.85 ? ` · ${share.toPrecision(1)} × real time` : "";
}

function show(news) {
  const { throttle, brake, hand_brake, steer } = news.control;
  document.title = `${news.title} · simreal live`;
  document.body.classList.toggle("by-keyboard", news.by_keyboard);
  write("title", news.title);
  write("model", `${news.model} · frames ${news.frame_age_s.toFixed(2)} s old${pace(news)}`);
  write("time", `${news.time_s.toFixed(1)} s`);
  write("speed", Math.round(3.6 * news.ego.speed));
  write("command", COMMANDS[news.command]);
  element("throttle").style.width = percent(throttle);
  element("brake").style.width = percent(Math.max(brake, hand_brake));
  // By its square root, since a car at speed is steered with very little of the wheel.
  const wheel = Math.sqrt(Math.abs(steer)) / 2;
  Object.assign(element("steer").style, { left: percent(steer < 0 ? 0.5 - wheel : 0.5), width: percent(wheel) });
  pictures ??= layOut(news.rows);
  news.rows.flat().forEach((view, index) => (pictures[index].src = view.picture));
  showScore(news.score);
  showMap(news);
  showStatus(news.status, news.ending);
}

async function follow() {
  for (let number = 0, news = null; !["stored", "lost"].includes(news?.status); ) {
    try {
      const response = await fetch(`news/${number}`);
      if (response.status === 204) continue;
      ({ number, news } = await response.json());
    } catch {
      return showStatus("gone");
    }
    show(news);
  }
}

for (const order of ["pause", "end"]) {
  element(order).addEventListener("click", (event) => {
    tell(order);
    // Or else the space bar, which is the hand brake, would press it again.
    if (event.detail) event.target.blur();
  });
}
follow().finally(stopTelling);
