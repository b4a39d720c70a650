// Watch a camera. Each poll with the server ends before the next begins, so a slow network or
// model drops frames and never queues them. Each carries the whole request, so it survives a restart of the app.

const [live, webcam, serverPicture] = [part("live"), part("webcam"), part("server-picture")];
const camera = cameraIn(webcam);
const POLL_MILLISECONDS = 200;
const PATIENCE_MILLISECONDS = 8000;
const LONGEST_SIDE = 640;
let request = null;
let starts = 0;
// The kiosk counts its visitors, so that the server never shows one what another saw.
let visitor = 0;
let newestId = null;
let serverIsWatching = false;

const box = part("question");
const isBoxChanged = () => Boolean(request) && box.value.trim() !== request.question;
const ago = (seconds) => (seconds < 1 ? "just now" : `${Math.round(seconds)} s ago`);

async function openWebcam(hadOne) {
  try {
    return await camera.open();
  } catch (error) {
    // One that was unplugged may come back.
    if (hadOne && error.name !== "NotAllowedError") {
      showLatest(false);
      setText(part("state"), "Reconnecting to the camera");
    } else {
      setRequest(null);
      showError(part("error"), cameraProblem(error));
    }
    return false;
  }
}

function grabFrame() {
  if (webcam.readyState < HTMLMediaElement.HAVE_CURRENT_DATA) return null;
  const scale = Math.min(1, LONGEST_SIDE / Math.max(webcam.videoWidth, webcam.videoHeight));
  const canvas = document.createElement("canvas");
  [canvas.width, canvas.height] = [webcam.videoWidth * scale, webcam.videoHeight * scale];
  canvas.getContext("2d").drawImage(webcam, 0, 0, canvas.width, canvas.height);
  return canvas.toDataURL("image/jpeg", 0.85);
}

function drawEntry({ answer, yes, src }) {
  const row = copyOf("entry");
  row.querySelector("img").src = src;
  row.classList.toggle("yes", yes === true);
  setText(part("said", row), answer);
  return row;
}

function drawTimeline(timeline) {
  const [latest] = timeline;
  newestId = latest?.id;
  part("history").hidden = !latest;
  setText(part("said", part("latest")), latest?.answer);
  setText(part("answered"), latest && `Answers to “${request.question}”`);
  setText(part("caveat"), latest?.caveat);
  part("credit").hidden = !latest;
  setText(part("line"), latest?.line);
  setText(part("details"), latest?.details);
  part("thought").hidden = !latest?.reasoning;
  setText(part("reasoning"), latest?.reasoning);
  part("entries").replaceChildren(...timeline.map(drawEntry));
}

// Beside another question in the box, an answer would pass for the answer to that one.
function showLatest(isCurrent) {
  const latest = isCurrent && !isBoxChanged() ? part("entries").firstElementChild : null;
  part("latest").hidden = !latest;
  part("screen").classList.toggle("yes", Boolean(latest?.classList.contains("yes")));
}

function drawReply({ status, error, stale, ages = [], timeline, picture }) {
  if (error) {
    setRequest(null);
    return showError(part("error"), error);
  }
  setText(part("state"), status);
  serverPicture.hidden = !picture;
  if (picture) serverPicture.src = picture;
  if (timeline) drawTimeline(timeline);
  showLatest(!stale);
  setText(part("age", part("latest")), ago(ages[0]));
  for (const [at, row] of [...part("entries").children].entries()) setText(part("age", row), ago(ages[at]));
}

function drawBox() {
  remember("live question", box.value);
  part("changed").hidden = !isBoxChanged();
  setText(part("still"), request && `Still watching for “${request.question}”`);
  if (isBoxChanged()) showLatest(false);
}

function setRequest(wanted) {
  request = wanted;
  live.dataset.view = request ? "on" : "off";
  part("go").textContent = request ? "Stop" : "Start watching";
  webcam.hidden = !request || request.serverCamera;
  if (webcam.hidden) camera.close();
  serverPicture.hidden = true;
  showLatest(false);
  setText(part("state"), request && "Starting");
  for (const pill of part("pills").children) pill.setAttribute("aria-current", pill.textContent === request?.question);
  drawBox();
  if (!request) return;
  showError(part("error"), null);
  drawTimeline([]);
}

function start(question) {
  const serverCamera = !part("source").hidden && part("source").value === "owner";
  setRequest({ watching: true, start: ++starts, question, think: part("think").checked, serverCamera });
}

// A call that hangs must not leave an old answer standing.
const call = (message) =>
  Promise.race([
    server.poll_live({ ...message, visitor }),
    new Promise((resolve) => setTimeout(resolve, PATIENCE_MILLISECONDS)),
  ]);

async function poll() {
  const asked = request;
  // Out of sight, the camera is released and the model left to others.
  if (!asked || !live.offsetWidth) {
    camera.close();
    if (serverIsWatching) {
      showLatest(false);
      await call({ watching: false });
    }
    serverIsWatching = false;
  } else if (asked.serverCamera || (await openWebcam(serverIsWatching))) {
    if (asked !== request) return;
    serverIsWatching = true;
    const reply = await call({ ...asked, known: newestId, frame: asked.serverCamera ? null : grabFrame() });
    if (asked !== request) return;
    if (!reply) throw new Error("no reply");
    drawReply(reply);
  }
}

async function keepPolling() {
  while (element.isConnected) {
    await poll().catch(() => {
      showLatest(false);
      setText(part("state"), request && "Reconnecting to the app");
    });
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
  }
}

live.forget = (nextVisitor) => {
  visitor = nextVisitor;
  box.value = props.value.questions[0];
  setRequest(null);
  drawTimeline([]);
  serverPicture.removeAttribute("src");
  showError(part("error"), null);
};
part("source").hidden = !props.value.camera;
part("source").options[0].textContent = props.value.camera;
box.value = recall("live question") || props.value.questions[0];
for (const question of props.value.questions) {
  const pill = part("pills").appendChild(copyOf("pill"));
  pill.textContent = question;
  pill.onclick = () => {
    box.value = question;
    if (request?.question !== question) start(question);
  };
}
box.oninput = drawBox;
part("controls").onsubmit = (event) => {
  event.preventDefault();
  start(box.value.trim());
};
part("go").onclick = (event) => {
  // The second half of a double click would undo the first.
  if (event.detail > 1) return;
  if (request) setRequest(null);
  else part("controls").requestSubmit();
};
part("source").onchange = part("think").onchange = () => request && start(request.question);
keepPolling();
