// Keeps the page in step with the stored conversation. It polls while an answer runs, and otherwise
// only when something may have changed.

// On a CPU, each frame that the page draws is taken from the model.
const PAUSE_MS = { usual: 200, onCpu: 500, unreachable: 1000 };
const UNHEARD = { problem: "The app did not get that.", remedy: "Try again once it can be reached." };
const COOKIE = "cosmos_demo_conversation";
const parts = new Map();
let token = null;
let polling = null;
let pollsAgain = false;
let nextPoll = null;
let mediaAskedFor = "";

const currentHead = () => parts.get("head") ?? {};
const shownId = () => currentHead().id ?? "";
// Each browser tab keeps its own. A new one goes on from the browser's last.
const rememberedId = () => recall("conversation") ?? document.cookie.match(`(?:^|; )${COOKIE}=([\\w-]*)`)?.[1];

const currentRun = () => replyOf(fetch(appUrl("healthz")).then(async (reply) => (await reply.json()).run));
const runAtLoad = currentRun();

function turnedTo(id, isFirst) {
  remember("conversation", id);
  // biome-ignore lint/suspicious/noDocumentCookie: cookieStore is missing on plain HTTP.
  document.cookie = `${COOKIE}=${id}; Path=/; Max-Age=31536000; SameSite=Lax`;
  const draft = recall("draft");
  if (isFirst && !box.value && draft?.id === id) box.value = draft.text;
  if (isFirst && !id && currentHead().hasSettings) trigger("restore_settings");
  boxChanged();
  showRecent(false);
}

function askForMedia({ mediaKey }) {
  const [panel, shownKey] = [askMediaPanel(), part("timeline", tab).mediaKey()];
  if (mediaKey === shownKey) mediaAskedFor = mediaKey;
  if (mediaKey === mediaAskedFor || panel.isOpening()) return;
  mediaAskedFor = mediaKey;
  panel.beginOpening();
  trigger("select");
  // The page may have turned again by then.
  panel.opened.then(sync);
}

async function pollOnce() {
  const reply = await replyOf(server.poll({ token, remembered: rememberedId() }));
  if (!reply) {
    setText(part("trouble"), "The app cannot be reached. Nothing is lost: this page will go on when it can.");
    // An app that came back as another version, or with other tabs, no longer knows this page's parts.
    const [then, now] = await Promise.all([runAtLoad, currentRun()]);
    if (then && now && then !== now && !(await replyOf(server.recent({})))) location.reload();
    return PAUSE_MS.unreachable;
  }
  const before = currentHead();
  token = reply.token;
  applyChanges(parts, reply);
  const head = currentHead();
  if (reply.hint) showHint(reply.hint);
  setText(part("trouble"), head.warning);
  if (Object.keys(reply.changes).length) drawTranscript(head, parts, reply.changes);
  if (head.id !== before.id) turnedTo(head.id, before.id === undefined);
  drawBusy();
  askForMedia(head);
  askMediaPanel().pauseForModel(Boolean(head.onCpu));
  const hasEnded = !head.busy && (before.busy || head.turns?.length > before.turns?.length);
  if (hasEnded && head.id === before.id) trigger("stop");
  const last = parts.get(head.turns?.at(-1));
  return head.busy && (head.onCpu && (last.reasoning || last.answer) ? PAUSE_MS.onCpu : PAUSE_MS.usual);
}

// One poll at a time, since each asks for the changes after the one before.
function sync() {
  pollsAgain = true;
  polling ??= (async () => {
    clearTimeout(nextPoll);
    let pause = PAUSE_MS.unreachable;
    try {
      while (pollsAgain) {
        pollsAgain = false;
        pause = await pollOnce();
      }
    } finally {
      polling = null;
      if (pause) nextPoll = setTimeout(sync, pause);
    }
  })();
  return polling;
}

async function command(message) {
  const { hint } = (await replyOf(server.command(message))) ?? { hint: UNHEARD };
  if (hint || message.action !== "stop") showHint(hint);
  if (message.action === "open" && !hint) showRecent(false);
  await sync();
}

async function save(kind) {
  const file = (await replyOf(server.export({ kind, turn: shownBy.events }))) ?? { hint: UNHEARD };
  showHint(file.hint);
  if (!file.name) return sync();
  const href = URL.createObjectURL(new Blob([file.text]));
  Object.assign(document.createElement("a"), { href, download: file.name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10_000);
}

tab.addEventListener("click", ({ target, detail: clicks }) => {
  if (clicks > 1) return;
  if (target.closest(".tools .new")) command({ action: "new" });
  if (target.closest(".recent-toggle")) showRecent(!root.hasAttribute("data-listing"));
  if (target.closest(".exports button")) save(target.closest("button").name);
});
watch("value", async () => {
  const reply = props.value;
  // The turn is drawn before the box is emptied, so that the question never vanishes.
  if (!reply.hint) await sync();
  takeReply(reply);
  if (reply.hint) sync();
});
// Another tab, or a restart of the app, may have changed things meanwhile.
for (const type of ["focus", "online", "pageshow"]) addEventListener(type, sync);
// Gradio has mounted the tab's other widgets by the time that this has its reply.
sync();
