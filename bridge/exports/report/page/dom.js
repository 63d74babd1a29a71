// What both pages are built with. Text only ever becomes text nodes, never markup.

const byId = (id) => document.getElementById(id);
const pageData = () => JSON.parse(byId("data").textContent);
const isKnown = (value) => value !== null && value !== undefined;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** `properties` are those of the DOM, or attributes if they hold a dash. Children that are null or false are left out. */
function make(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.includes("-")) element.setAttribute(name, value);
    else element[name] = value;
  }
  element.append(...children.filter((child) => isKnown(child) && child !== false));
  return element;
}

const fixed =
  (digits, unit = "") =>
  (value) =>
    isKnown(value) ? value.toFixed(digits) + unit : "–";
const percent = (share) => (isKnown(share) ? `${+(100 * share).toFixed(1)}%` : "–");
const whole = (count) => (isKnown(count) ? count.toLocaleString("en") : "–");
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const pill = (text, tone = "") => make("span", { className: `pill ${tone}`, title: text }, text);

/** A figure at the top of a page. */
function tile(name, value, detail = "", tone = "") {
  const parts = [
    make("h2", {}, name),
    make("strong", { className: tone }, value),
    make("span", { title: detail }, detail),
  ];
  return make("div", { className: "tile" }, ...parts);
}

function fillPairs(list, pairs) {
  for (const [name, value] of pairs) list.append(make("dt", {}, name), make("dd", {}, value));
}

function showFault(text) {
  byId("faults").append(make("p", { className: "banner bad", role: "alert" }, text));
}

/** The part of the address after "#", which links to what the page shows. */
const link = {
  timer: 0,
  read: () => new URLSearchParams(location.hash.slice(1)),
  /** Only once things have come to rest, since browsers limit how often the address may change. */
  write(values) {
    clearTimeout(this.timer);
    const text = new URLSearchParams(Object.entries(values).filter(([, value]) => isKnown(value))).toString();
    this.timer = setTimeout(() => history.replaceState(null, "", `#${text.replaceAll("%2C", ",")}`), 150);
  },
  /** Calls `follow` now, and whenever the user changes the address. */
  watch(follow) {
    addEventListener("hashchange", () => {
      clearTimeout(this.timer);
      follow(this.read());
    });
    follow(this.read());
  },
};
