// With nobody there, forget the last visitor and play replays until the next one comes.

const [attract, stillThere] = [part("attract"), part("still-there")];
const SECONDS_A_REPLAY = 10;
const SECONDS_OF_WARNING = Math.min(15, props.value.idle / 2);
let lastTouch = Date.now();
let playing = null;
let played = 0;
let playedAt = 0;

function stayAwake() {
  lastTouch = Date.now();
}

function playNext() {
  // While the app is away, its files' addresses may belong to a run that has ended.
  if (!part("splash").hidden) return;
  const { replays } = content;
  playing = replays[played++ % replays.length];
  playedAt = Date.now();
  display(attract, playing);
  for (const name of ["asked", "said", "line", "caveat"]) setText(part(name, attract), playing[name]);
}

function showAttract(shown) {
  attract.hidden = !shown;
  // Or a keyboard could start the camera underneath, where nothing would ever stop it.
  for (const covered of kiosk.querySelectorAll("header, .panel, .tile-row, .drive")) covered.inert = shown;
  if (shown) playNext();
  else display(attract);
}

function watchForIdling() {
  const secondsLeft = props.value.idle - (Date.now() - lastTouch) / 1000;
  if (attract.hidden && secondsLeft <= 0) forgetVisitor();
  else if (!attract.hidden && Date.now() - playedAt > 1000 * SECONDS_A_REPLAY) playNext();
  const warns = attract.hidden && secondsLeft <= SECONDS_OF_WARNING;
  if (warns)
    setText(part("countdown"), `Touch the screen, or it starts over in\u00a0${Math.ceil(secondsLeft)}\u00a0s.`);
  stillThere.togglePopover(warns);
}

attract.onclick = () => {
  showAttract(false);
  setMode(playing.mode, playing.name);
};
part("done").onclick = forgetVisitor;
for (const type of ["pointerdown", "keydown", "wheel"]) document.addEventListener(type, stayAwake, true);
setInterval(() => content && watchForIdling(), 250);
