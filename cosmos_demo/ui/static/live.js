// Watch a camera. Each exchange with the server ends before the next begins, so a slow network or
// model drops frames and never queues them. Each says all that is wanted, so a restart mends itself.

const [live, webcam, relayed] = [part("live"), part("webcam"), part("relayed")];
const camera = cameraIn(webcam);
const MILLISECONDS_BETWEEN = 200;
const LONGEST_SIDE = 640;
let wish = null;
let known = null;
let told = false;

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
      setWish(null);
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
  known = latest?.id;
  part("history").hidden = !latest;
  setText(part("said", part("latest")), latest?.answer);
  setText(part("line"), latest?.line);
  part("thought").hidden = !latest?.reasoning;
  setText(part("reasoning"), latest?.reasoning);
  part("entries").replaceChildren(...timeline.map(drawEntry));
}

function showLatest(holds) {
  const latest = holds ? part("entries").firstElementChild : null;
  part("latest").hidden = !latest;
  part("screen").classList.toggle("yes", Boolean(latest?.classList.contains("yes")));
}

function drawNews({ status, error, blind, ages = [], timeline, picture }) {
  if (error) {
    setWish(null);
    return showError(part("error"), error);
  }
  setText(part("state"), status);
  relayed.hidden = !picture;
  if (picture) relayed.src = picture;
  if (timeline) drawTimeline(timeline);
  showLatest(!blind);
  setText(part("age", part("latest")), ago(ages[0]));
  for (const [at, row] of [...part("entries").children].entries()) setText(part("age", row), ago(ages[at]));
}

function setWish(wanted) {
  wish = wanted;
  live.dataset.view = wish ? "on" : "off";
  part("go").textContent = wish ? "Stop" : "Start watching";
  webcam.hidden = !wish || wish.owners;
  if (webcam.hidden) camera.close();
  relayed.hidden = true;
  showLatest(false);
  setText(part("state"), wish && "Starting");
  for (const pill of part("pills").children) pill.setAttribute("aria-current", pill.textContent === wish?.question);
  if (!wish) return;
  showError(part("error"), null);
  drawTimeline([]);
}

function start() {
  const owners = !part("source").hidden && part("source").value === "owner";
  setWish({ watching: true, question: part("question").value, think: part("think").checked, owners });
}

async function exchange() {
  const asked = wish;
  // Out of sight, the camera is let go and the model left to others.
  if (!asked || !live.offsetParent) {
    camera.close();
    if (told) await server.exchange_live({ watching: false });
    told = false;
  } else if (asked.owners || (await openWebcam(told))) {
    told = true;
    const news = await server.exchange_live({ ...asked, known, frame: asked.owners ? null : grabFrame() });
    if (asked !== wish) return;
    if (!news) throw new Error("no reply");
    drawNews(news);
  }
}

async function keepExchanging() {
  while (element.isConnected) {
    await exchange().catch(() => {
      showLatest(false);
      setText(part("state"), wish && "Reconnecting to the app");
    });
    await new Promise((resolve) => setTimeout(resolve, MILLISECONDS_BETWEEN));
  }
}

live.forget = () => {
  setWish(null);
  drawTimeline([]);
  relayed.removeAttribute("src");
  showError(part("error"), null);
};
part("source").hidden = !props.value.camera;
part("source").options[0].textContent = props.value.camera;
part("question").value = props.value.questions[0];
for (const question of props.value.questions) {
  const pill = part("pills").appendChild(copyOf("pill"));
  pill.textContent = question;
  pill.onclick = () => {
    part("question").value = question;
    start();
  };
}
part("standing").onsubmit = (event) => {
  event.preventDefault();
  // Enter in the box asks the new question. The button stops.
  if (wish && document.activeElement !== part("question")) setWish(null);
  else start();
};
part("source").onchange = part("think").onchange = () => wish && start();
keepExchanging();
