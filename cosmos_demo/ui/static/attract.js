// With nobody there, forget the last visitor and play replays until the next one comes.

const attract = part("attract");
const SECONDS_A_REPLAY = 10;
let lastTouch = Date.now();
let played = 0;
let playedAt = 0;

function playNext() {
  // While the app is away, its files' addresses may belong to a run that has ended.
  if (!part("splash").hidden) return;
  const { replays } = content;
  const replay = replays[played++ % replays.length];
  playedAt = Date.now();
  attract.classList.toggle("bare", !replay);
  display(attract, replay);
  setText(part("asked", attract), replay?.asked || "Ask a video anything");
  setText(part("said", attract), replay?.said);
  setText(part("line", attract), replay?.line);
}

function showAttract(shown) {
  attract.hidden = !shown;
  // Or a keyboard could start the camera underneath, where nothing would ever stop it.
  for (const covered of kiosk.querySelectorAll("header, .panel, .tile-row")) covered.inert = shown;
}

function forgetVisitor() {
  document.querySelector(".live")?.forget?.();
  kiosk.dataset.mode = "ask";
  display(viewer);
  for (const media of viewer.querySelectorAll("video, img")) {
    media.removeAttribute("src");
    delete media.dataset.source;
  }
  showChoices("", "", []);
  localStorage.clear();
  sessionStorage.clear();
  showAttract(true);
  playNext();
  send({ action: "forget" });
}

attract.onclick = () => {
  showAttract(false);
  display(attract);
  setMode("ask");
};
for (const type of ["pointerdown", "keydown"]) document.addEventListener(type, () => (lastTouch = Date.now()), true);
setInterval(() => {
  if (!content) return;
  if (busy) lastTouch = Date.now();
  if (attract.hidden && Date.now() - lastTouch > 1000 * props.value.idle) forgetVisitor();
  else if (!attract.hidden && Date.now() - playedAt > 1000 * SECONDS_A_REPLAY) playNext();
}, 250);
