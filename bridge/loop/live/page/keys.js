// Tells the run which keys are down: at each change, and a few times a second while this page has the keyboard.

const KEYS = {
  ArrowUp: "up", KeyW: "up", ArrowDown: "down", KeyS: "down", ArrowLeft: "left", KeyA: "left",
  ArrowRight: "right", KeyD: "right", Space: "hand_brake", KeyR: "reverse",
};
const ORDERS = { KeyP: "pause", Escape: "end" };
const HEARTBEAT_MS = 250;

const down = new Set();
let queue = Promise.resolve(), waiting = 0, isOver = false;

// One request at a time, so that a release cannot overtake its press.
export function tell(order = null) {
  const keys = [...new Set([...down].map((code) => KEYS[code]))];
  for (const cap of document.querySelectorAll("kbd[data-key]")) cap.classList.toggle("down", keys.includes(cap.dataset.key));
  if (isOver) return;
  waiting += 1;
  const send = () => fetch("keys", { method: "POST", body: JSON.stringify({ keys, order }) });
  queue = queue.then(send).catch(() => {}).finally(() => (waiting -= 1));
}

export function stopTelling() {
  isOver = true;
}

addEventListener("keydown", (event) => {
  const drives = event.code in KEYS && document.body.classList.contains("by-keyboard");
  if (event.ctrlKey || event.metaKey || event.altKey || !(drives || event.code in ORDERS)) return;
  event.preventDefault();
  if (event.repeat) return;
  if (drives) down.add(event.code);
  tell(ORDERS[event.code]);
});
addEventListener("keyup", (event) => down.delete(event.code) && tell());
addEventListener("blur", () => {
  down.clear();
  tell();
});
setInterval(() => document.hasFocus() && !waiting && tell(), HEARTBEAT_MS);
