// One place for a video, a picture or a camera recording. Gradio's own components each take
// one kind, refuse files by extension, and mirror the camera.

const panel = part("media-panel");
const chooser = element.querySelector("input[type=file]");
const camera = cameraIn(part("viewfinder"));
const LONGEST_RECORDING_SECONDS = 120;
let restingView = "empty";
let sending = null;
let recorder = null;
let announceOpened = null;
let isModelBusy = false;
let resumeAt = null;
let isAdding = false;

// Questions wait on `panel.opened`, so that one typed during an upload is about the new file.
// It gives true if the file did not open.
function beginOpening() {
  if (!announceOpened) panel.opened = new Promise((resolve) => (announceOpened = resolve));
  showError(part("error"), null);
}

panel.beginOpening = beginOpening;
panel.isOpening = () => Boolean(announceOpened);

function endOpening(hasFailed) {
  announceOpened?.(hasFailed);
  announceOpened = null;
}

function fail(problem, remedy) {
  showProgress(part("working"), "");
  showError(part("error"), { problem, remedy });
  endOpening(true);
}

// The first file is shown, and the others are its views. With `adding`, all of them are.
function send(files, adding = false) {
  sending?.abort();
  if (files.length > 1 && !props.takes_views) return fail("This takes one file.", "Drop just one.");
  const limit = window.gradio_config.max_file_size;
  const large = files.find((file) => limit && file.size > limit);
  if (large) return fail(`${large.name} is larger than ${limit / 1e9} GB.`, "Cut out the part that matters.");
  closeCamera();
  beginOpening();
  showProgress(part("working"), "Uploading", 0);
  const request = new XMLHttpRequest();
  sending = request;
  const names = files.map((file) => file.name).join(", ");
  const failed = () => fail(`${names} could not be uploaded.`, "Check that the app is running and its disk has room.");
  request.upload.onprogress = ({ loaded, total }) =>
    showProgress(part("working"), `Uploading · ${Math.round((100 * loaded) / total)}%`, loaded / total);
  request.onerror = failed;
  request.onload = () => {
    if (request.status !== 200) return failed();
    const [path, ...also] = JSON.parse(request.response);
    trigger("upload", { path, also, adding });
  };
  const form = new FormData();
  for (const file of files) form.append("files", file);
  request.open("POST", appUrl("gradio_api/upload"));
  request.send(form);
}

async function openCamera() {
  showError(part("error"), null);
  try {
    if (!(await camera.open())) return;
  } catch (error) {
    return showError(part("error"), cameraProblem(error));
  }
  part("player").pause();
  panel.dataset.view = "camera";
  part("record").focus();
}

function closeCamera() {
  if (recorder) recorder.onstop = null;
  recorder = null;
  camera.close();
  part("record").textContent = "Record";
  panel.dataset.view = restingView;
}

function toggleRecording() {
  if (recorder) return recorder.stop();
  const current = new MediaRecorder(part("viewfinder").srcObject);
  recorder = current;
  const chunks = [];
  const started = Date.now();
  current.ondataavailable = ({ data }) => {
    chunks.push(data);
    if (current.state !== "recording") return;
    const seconds = Math.round((Date.now() - started) / 1000);
    part("record").textContent = `Finish · ${seconds} s`;
    if (seconds >= LONGEST_RECORDING_SECONDS) current.stop();
  };
  current.onstop = () => send([new File(chunks, `recording.${chunks[0]?.type.includes("mp4") ? "mp4" : "webm"}`)]);
  current.start(500);
  part("record").textContent = "Finish · 0 s";
}

function showMedia({ name, url, picture, note }) {
  restingView = name ? "media" : "empty";
  closeCamera();
  const [player, image] = [part("player"), part("picture")];
  player.hidden = !url || picture;
  image.hidden = !url || !picture;
  player.pause();
  if (url) (picture ? image : player).src = appUrl(url);
  if (!player.hidden && !matchMedia("(prefers-reduced-motion)").matches) player.play().catch(() => {});
  setText(part("name"), name);
  setText(part("note"), note);
}

function drawView(name, place) {
  const button = Object.assign(copyOf("view"), { textContent: name, ariaLabel: `Remove ${name}` });
  button.onclick = ({ detail: clicks }) => clicks > 1 || trigger("remove_view", { place });
  return button;
}

// Playing a clip without a GPU takes time from a model that runs on this machine's CPU.
// It is paused only once for each answer, so the user can still press Play.
panel.pauseForModel = (onCpu) => {
  const player = part("player");
  const wanted = onCpu && ["localhost", "127.0.0.1", "[::1]"].includes(location.hostname);
  if (wanted === isModelBusy) return;
  isModelBusy = wanted;
  if (wanted) {
    resumeAt = player.paused ? null : player.currentTime;
    player.pause();
  } else if (resumeAt !== null && Math.abs(player.currentTime - resumeAt) < 0.1) {
    player.play().catch(() => {});
  }
};

setText(part("headline"), props.headline);
setText(part("lead"), props.lead);
setText(part("onward"), props.onward);
part("add").hidden = !props.takes_views;
chooser.multiple = props.takes_views;
part("onward").onclick = () => {
  openTab("generate");
  trigger("submit");
};
drawOnChange((value) => {
  if (value.opening) beginOpening();
  else endOpening(Boolean(value.error));
  if (value.media || value.empty) showMedia(value.media ?? {});
  if (value.views) drawList(part("views"), value.views, drawView);
  showProgress(part("working"), value.status, value.fraction);
  showError(part("error"), value.error);
});

element.addEventListener("click", ({ target, detail: clicks }) => {
  // The second half of a double click would land on the button that has taken the first one's place.
  if (clicks > 1) return;
  if (target.closest(".camera")) openCamera();
  else if (target.closest(".record")) toggleRecording();
  else if (target.closest(".cancel")) closeCamera();
  else if (target.closest(".choose, .invite, .add")) {
    isAdding = Boolean(target.closest(".add"));
    chooser.click();
  }
});
chooser.addEventListener("change", () => {
  if (chooser.files[0]) send([...chooser.files], isAdding);
  isAdding = false;
  chooser.value = "";
});
for (const type of ["dragover", "dragleave", "drop"]) {
  // On the whole page: a file dropped beside the panel would replace the app in the browser.
  document.addEventListener(type, (event) => {
    if (!panel.offsetParent || !event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    panel.classList.toggle("receiving", type === "dragover");
    if (type === "drop" && event.dataTransfer.files[0]) send([...event.dataTransfer.files]);
  });
}
