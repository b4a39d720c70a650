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
  node.hidden = !text;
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
const askStage = () => document.querySelector("#ask-stage .stage");

function seekTo(seconds) {
  const player = part("player", askStage());
  player.pause();
  // Just inside the frame: at its very start, rounding can show the one before.
  player.currentTime = seconds + 0.001;
  player.scrollIntoView({ block: "nearest" });
}

function clock(seconds, decimals = 1) {
  if (seconds < 60) return `${seconds.toFixed(decimals)} s`;
  const whole = Math.floor(seconds);
  return `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}`;
}

// Redraws a list only when it has changed, so that focus and scrolling survive.
function drawList(node, items, draw) {
  const key = JSON.stringify(items);
  if (node.drawn === key) return;
  node.drawn = key;
  node.replaceChildren(...items.map(draw));
}

// The browser's camera, shown in a <video>. However often it is opened, it holds one stream at most.
function cameraIn(video) {
  let latestRequest = 0;
  const release = (stream) => {
    for (const track of stream?.getTracks() ?? []) track.stop();
  };

  function close() {
    latestRequest++;
    release(video.srcObject);
    video.srcObject = null;
  }

  // Gives false if it was closed or opened again while the browser was still asking for permission.
  async function open() {
    if (video.srcObject?.active) return true;
    const request = ++latestRequest;
    const stream = await navigator.mediaDevices
      .getUserMedia({ video: { width: { ideal: 1280 }, facingMode: "environment" } })
      .catch((error) => {
        if (request === latestRequest) throw error;
      });
    if (request === latestRequest) video.srcObject = stream;
    else release(stream);
    return request === latestRequest;
  }

  return { open, close };
}

function cameraProblem(error) {
  if (!navigator.mediaDevices) {
    return { problem: "Browsers allow the camera only on localhost or HTTPS.", remedy: "Open the app there." };
  }
  if (error.name === "NotAllowedError") {
    return { problem: "The camera is blocked.", remedy: "Allow it in the address bar." };
  }
  return { problem: "No camera could be opened.", remedy: "Connect one, or close the program that is using it." };
}
