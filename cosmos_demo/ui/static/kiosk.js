// The kiosk's screen. It polls the server, so it carries on by itself after an outage or a restart.

const kiosk = part("kiosk");
const [viewer, reply] = [part("viewer"), part("reply")];
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const PATIENCE_MILLISECONDS = 10_000;
let content = null;
let chosen = null;
// Sent with every poll. Counting visitors and their choices tells the server which are new.
let wish = { visitor: 0, choice: 0 };
let busy = false;
let drawn = null;

function display(screen, { url, picture, label } = {}) {
  const [video, image] = [screen.querySelector("video"), screen.querySelector("img")];
  const [shown, other] = picture ? [image, video] : [video, image];
  const source = url && (url.startsWith("data:") ? url : appUrl(url));
  other.hidden = true;
  shown.hidden = !source;
  if (source && shown.dataset.source !== source) shown.src = shown.dataset.source = source;
  if (video.hidden) video.pause();
  else video.play().catch(() => {});
  setText(part("label", screen), label);
}

function drawReply(update) {
  if (drawn === JSON.stringify(update)) return;
  drawn = JSON.stringify(update);
  // It follows the text to its end, unless the visitor has scrolled back to read.
  const follows = reply.scrollHeight - reply.scrollTop - reply.clientHeight < 30;
  busy = Boolean(update.busy);
  showProgress(part("working"), update.status, update.fraction);
  const [thought, isThinking] = [part("thought"), busy && !update.answer];
  thought.hidden = !update.reasoning;
  if (thought.unfolded !== !update.answer) thought.open = thought.unfolded = !update.answer;
  setText(thought.querySelector("summary"), update.reasoning && (isThinking ? "Thinking…" : "What it thought first"));
  setText(part("reasoning"), update.reasoning);
  // The server rendered this from Markdown, with HTML, images and links turned off.
  part("answer").innerHTML = update.answer || "";
  setText(part("note"), update.note);
  showError(part("error"), update.error);
  part("credit").hidden = !update.line;
  setText(part("line", reply), update.line);
  setText(part("details"), update.details);
  setText(part("caveat"), update.caveat ?? content.caveats[kiosk.dataset.mode]);
  if (update.media) display(viewer, update.media);
  followDrive(update);
  if (follows || update.error) reply.scrollTop = reply.scrollHeight;
}

async function poll() {
  const sent = wish;
  const update = await Promise.race([server.poll_kiosk(sent).catch(() => null), pause(PATIENCE_MILLISECONDS)]);
  if (!update || sent !== wish || !sent.action) return;
  // Waiting for the model is not idling. Waiting for an app that has gone is.
  if (busy) stayAwake();
  drawReply(update);
}

// `job` is for the server to do. Without one, `shown` is all that there is to show.
function choose(asked, lead, job, shown = {}) {
  wish = { ...job, visitor: wish.visitor, choice: wish.choice + 1 };
  setText(part("asked", reply), asked);
  setText(part("lead"), lead);
  drawn = null;
  drawReply(job ? { busy: true, status: "Starting" } : shown);
  part("credit").open = false;
  reply.scrollTop = 0;
  for (const tile of part("tile-row").children) tile.setAttribute("aria-current", tile.name === chosen?.name);
  for (const choice of part("choices").children) choice.setAttribute("aria-current", choice.textContent === asked);
  poll();
}

// The server forgets too, as soon as any poll brings the new count, or else after the idle time.
function forgetVisitor() {
  wish = { visitor: wish.visitor + 1, choice: 0 };
  document.querySelector(".live")?.forget?.(wish.visitor);
  leaveDrive();
  driving.forget();
  kiosk.dataset.mode = "ask";
  display(viewer);
  for (const media of viewer.querySelectorAll("video, img")) {
    media.removeAttribute("src");
    delete media.dataset.source;
  }
  showChoices([]);
  choose("", "");
  localStorage.clear();
  sessionStorage.clear();
  showAttract(true);
}

function showChoices(choices) {
  part("choices").replaceChildren(
    ...choices.map(([textContent, onclick]) => Object.assign(copyOf("choice"), { textContent, onclick })),
  );
}

// The questions keep their places, so the second half of a double tap meets the same one.
function chooseExample(example) {
  const ask = (question) => {
    if (!(busy && wish.question === question)) choose(question, "", { action: "ask", name: example.name, question });
  };
  chosen = example;
  display(viewer, example);
  showChoices(example.questions.map((question) => [question, () => ask(question)]));
  choose("What would you like to know?", "Touch a question, and watch the model reason.");
}

function chooseIdea(idea, makeNow = true) {
  if (busy && wish.name === idea.name) return;
  const making = idea.quick && makeNow;
  chosen = idea;
  showChoices(idea.quick ? [[making ? "Make another" : "Make it now", () => chooseIdea(idea)]] : []);
  display(viewer, making ? {} : idea.replay || { url: idea.src, picture: true, label: "Example picture" });
  if (making) return choose(idea.prompt, "", { action: "make", name: idea.name });
  const lead = idea.quick
    ? "Touch “Make it now”, and the model imagines these words. Or touch a small picture for another idea."
    : "This one takes minutes here, so it was made earlier. Touch a small picture for another idea.";
  choose(idea.prompt, lead, null, { line: idea.replay?.line, details: idea.replay?.details });
}

function drawTile(item, onChoice) {
  const tile = Object.assign(copyOf("tile"), { name: item.name, onclick: () => onChoice(item) });
  if (item.src) tile.querySelector("img").src = item.src;
  setText(part("title", tile), item.title);
  return tile;
}

function setMode(mode, name) {
  leaveDrive();
  kiosk.dataset.mode = mode;
  for (const tab of kiosk.querySelectorAll("nav button")) tab.setAttribute("aria-current", tab.name === mode);
  const [items, onChoice] = mode === "make" ? [content.ideas, chooseIdea] : [content.examples, chooseExample];
  part("tile-row").replaceChildren(...items.map((item) => drawTile(item, onChoice)));
  if (mode === "ask" || mode === "make") return onChoice(items.find((item) => item.name === name) ?? items[0], false);
  display(viewer);
  choose("", "");
  if (mode === "drive") driving.enter(content.driver);
}

function drawSplash(headline, why) {
  part("splash").hidden = !headline;
  setText(part("headline"), headline);
  setText(part("why"), why);
}

async function checkHealth() {
  const health = await fetch(appUrl("healthz"), { signal: AbortSignal.timeout(PATIENCE_MILLISECONDS) })
    .then((response) => response.json())
    .catch(() => null);
  if (!health) return drawSplash("Back in a moment", "This screen is waiting for the app.");
  if (health.run !== props.value.run) return location.reload();
  if (content) return drawSplash();
  const update = await server.poll_kiosk({ action: "open" }).catch(() => null);
  if (!update?.examples) return drawSplash("Warming up", update?.warming);
  content = update;
  kiosk.querySelector("[name=make]").hidden = !content.ideas.length;
  kiosk.querySelector("[name=drive]").hidden = !content.driver;
  drawSplash();
  forgetVisitor();
}

async function repeat(work, milliseconds) {
  while (element.isConnected) {
    await work();
    await pause(milliseconds());
  }
}

document.body.classList.add("dark");
document.addEventListener("contextmenu", (event) => event.preventDefault());
for (const icon of kiosk.querySelectorAll(".icon")) icon.innerHTML = props.value.icon;
setText(part("privacy"), `Forgets you ${props.value.idle} seconds after your last touch`);
for (const tab of kiosk.querySelectorAll("nav button")) {
  tab.onclick = () => tab.name === kiosk.dataset.mode || setMode(tab.name);
}
repeat(checkHealth, () => 1500);
repeat(
  () => content && poll(),
  () => (busy ? 250 : 1000),
);
