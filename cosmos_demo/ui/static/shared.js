// Runs before each widget's own script. Gradio provides element, props, trigger and watch.
// Text from users and models is only ever set as textContent.

const part = (name, within = element) => within.querySelector(`.${name}`);
const appUrl = (path) => `${window.gradio_config.root.replace(/\/$/, "")}/${path}`;

function copyOf(template) {
  const { content } = element.querySelector(`template[data-name=${template}]`);
  return content.firstElementChild.cloneNode(true);
}

function setText(node, text) {
  if (node.textContent !== (text || "")) node.textContent = text || "";
  // Unlike setting `hidden`, this costs no style check when nothing changes.
  node.toggleAttribute("hidden", !text);
}

function showProgress(node, status, fraction) {
  node.hidden = !status;
  setText(part("status", node), status);
  const bar = node.querySelector("progress");
  if (typeof fraction === "number") bar.value = fraction;
  else bar.removeAttribute("value");
}

function showError(node, error) {
  node.hidden = !error;
  setText(part("problem", node), error?.problem);
  setText(part("remedy", node), error?.remedy);
}

function drawOnChange(draw) {
  watch("value", () => draw(props.value || {}));
  draw(props.value || {});
}

const openTab = (id) => document.querySelector(`button[role=tab][data-tab-id=${id}]`).click();
const askMediaPanel = () => document.querySelector("#ask-media .media-panel");

function seekTo(seconds) {
  const player = part("player", askMediaPanel());
  player.pause();
  // Just inside the frame: at its very start, rounding can show the one before.
  player.currentTime = seconds + 0.001;
  player.scrollIntoView({ block: "nearest" });
}

// As `format_clock` in units.py writes it, which rounds a half to the even number: 0:04.5 or 1:02:03.0.
function clock(seconds) {
  let tenths = Math.round(seconds * 10);
  if (tenths - seconds * 10 === 0.5 && tenths % 2) tenths--;
  const minutes = Math.floor(tenths / 600);
  const hours = minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}`;
  return `${hours}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

// Redraws a list only when it has changed, so that focus and scrolling survive.
function drawList(node, items, draw) {
  const key = JSON.stringify(items);
  if (node.drawn === key) return;
  node.drawn = key;
  node.replaceChildren(...items.map(draw));
}
