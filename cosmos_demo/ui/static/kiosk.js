// The kiosk's screen. It polls the server, so it carries on by itself after the app restarts.

const kiosk = part("kiosk");
const [viewer, reply] = [part("viewer"), part("reply")];
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
let content = null;
let chosen = null;
let busy = false;
let touches = 0;
let queue = Promise.resolve();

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

function drawReply({ turn, made, error, busy: working }) {
  busy = Boolean(working);
  const progress = turn || made || {};
  showProgress(part("working"), progress.status, progress.fraction);
  showError(part("error"), error);
  const thought = part("thought");
  thought.hidden = !turn?.reasoning;
  if (thought.unfolded !== turn?.unfolded) thought.open = thought.unfolded = turn?.unfolded;
  setText(part("title", thought), turn?.title);
  part("badge", thought).hidden = !turn?.prompted;
  setText(part("reasoning"), turn?.reasoning);
  // The server rendered this from Markdown, with HTML, images and links turned off.
  part("answer").innerHTML = turn?.answer || "";
  setText(part("line", reply), turn?.line || made?.result?.line);
  if (made?.result) display(viewer, made.result);
  else if (made?.preview) display(viewer, { url: made.preview, picture: true });
  if (busy) reply.scrollTop = reply.scrollHeight;
}

// One at a time and in order. A reply that a later touch has outdated is not drawn.
function send(message) {
  const mine = message.action ? ++touches : touches;
  queue = queue.then(async () => {
    const update = await server.poll_kiosk(message).catch(() => null);
    if (update && mine === touches) drawReply(update);
  });
  return queue;
}

function showChoices(asked, lead, choices) {
  drawReply({});
  setText(part("asked", reply), asked);
  setText(part("lead"), lead);
  part("choices").replaceChildren(
    ...choices.map(([textContent, onclick]) => Object.assign(copyOf("choice"), { textContent, onclick })),
  );
  for (const tile of part("tile-row").children) tile.setAttribute("aria-current", tile.name === chosen?.name);
}

function questionsAbout(example, asked) {
  const ask = (question) => () => {
    showChoices(question, "", questionsAbout(example, question));
    send({ action: "ask", name: example.name, question });
  };
  return example.questions.filter((each) => each !== asked).map((each) => [each, ask(each)]);
}

function chooseExample(example) {
  chosen = example;
  display(viewer, example);
  showChoices("What would you like to know?", "Touch a question, and watch the model reason.", questionsAbout(example));
  send({ action: "clear" });
}

function chooseIdea(idea, makeNow = true) {
  chosen = idea;
  const again = [makeNow ? "Make another" : "Make it now", () => chooseIdea(idea)];
  const lead = idea.quick ? "" : "This one takes minutes here, so it was made earlier.";
  showChoices(idea.prompt, lead, idea.quick ? [again] : []);
  const making = idea.quick && makeNow;
  display(viewer, making ? {} : idea.replay || { url: idea.src, picture: true });
  send(making ? { action: "make", name: idea.name } : { action: "clear" }).then(() => {
    if (!making && chosen === idea) setText(part("line", reply), idea.replay?.line);
  });
}

function drawTile(item, choose) {
  const tile = Object.assign(copyOf("tile"), { name: item.name, onclick: () => choose(item) });
  if (item.src) tile.querySelector("img").src = item.src;
  setText(part("title", tile), item.title);
  return tile;
}

function setMode(mode) {
  kiosk.dataset.mode = mode;
  for (const tab of kiosk.querySelectorAll("nav button")) tab.setAttribute("aria-current", tab.name === mode);
  const [items, choose] = mode === "make" ? [content.ideas, chooseIdea] : [content.examples, chooseExample];
  part("tile-row").replaceChildren(...items.map((item) => drawTile(item, choose)));
  if (mode !== "live") return choose(items[0], false);
  display(viewer);
  send({ action: "clear" });
}

function drawSplash(headline, why) {
  part("splash").hidden = !headline;
  setText(part("headline"), headline);
  setText(part("why"), why);
}

async function checkHealth() {
  const health = await fetch(appUrl("healthz"), { signal: AbortSignal.timeout(10_000) })
    .then((response) => response.json())
    .catch(() => null);
  if (!health) return drawSplash("Back in a moment", "The app is starting again.");
  if (health.run !== props.value.run) return location.reload();
  if (content) return drawSplash();
  const update = await server.poll_kiosk({ action: "open" }).catch(() => null);
  if (!update?.examples) return drawSplash("Warming up", update?.warming);
  content = update;
  kiosk.querySelector("[name=make]").hidden = !content.ideas.length;
  drawSplash();
  forgetVisitor();
}

async function repeat(work, milliseconds) {
  while (element.isConnected) {
    await work();
    await pause(milliseconds);
  }
}

document.body.classList.add("dark");
document.addEventListener("contextmenu", (event) => event.preventDefault());
part("icon").innerHTML = props.value.icon;
setText(part("privacy"), `This screen forgets you ${props.value.idle} seconds after your last touch.`);
for (const tab of kiosk.querySelectorAll("nav button")) tab.onclick = () => setMode(tab.name);
repeat(checkHealth, 1500);
repeat(() => busy && send({}), 250);
