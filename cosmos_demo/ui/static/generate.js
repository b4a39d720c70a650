// The Generate tab and its one busy state. The page keeps the form, and polls the app for the run.

const tab = part("generate-tab");
const go = part("go");
const POLL_MS = 330;
const RETRY_MS = 1000;
// Generate and Stop share a place, so neither takes a click that was meant for the other.
const SETTLE_MS = 600;
const ARRIVAL_MS = 30_000;
const WRITERS = ["expand", "imagine"];
const DRIVES = ["move", "judge"];
const newId = () => crypto.getRandomValues(new Uint32Array(3)).join("-");
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
// Outlasts a reload. `run` is set while the tab is busy, and `waiting` is an Imagine that comes next.
const kept = recall("generate") || { tab: newId() };
const keep = (changes) => remember("generate", Object.assign(kept, changes));
tab.dataset.tab = kept.tab;

// Null if the app cannot be reached.
const call = async (name, message = {}) => (await server[name]({ tab: kept.tab, ...message }).catch(() => {})) || null;

async function insist(name, message) {
  for (;;) {
    const reply = await call(name, message);
    if (reply) return reply;
    await pause(RETRY_MS);
  }
}

// A choice that has no picture is a pill under the others.
function drawTiles(section, choices, choose) {
  const draw = (choice) => {
    const button = copyOf(choice.src ? "tile" : "pill");
    if (choice.src) {
      button.querySelector("img").src = choice.src;
      setText(part("length", button), choice.badge);
    }
    setText(part("title", button), choice.title);
    return Object.assign(button, { name: choice.name, onclick: () => choose(choice) });
  };
  const pictured = (choice) => choice.src;
  const plain = (choice) => !choice.src;
  drawList(part("tiles", section), choices.filter(pictured), draw);
  drawList(part("pills", section), choices.filter(plain), draw);
}

const shared = { kept, keep, call, insist, drawTiles, start, stop, isFree };
const form = generateForm(shared);
const drive = generateDrive({ ...shared, form });
const results = generateResults({ ...shared, form, drive });
let settling = null;

function drawBusy() {
  const { run } = kept;
  const label = run?.stopping ? "Stopping…" : run ? "Stop" : "Generate";
  tab.toggleAttribute("data-busy", Boolean(run));
  form.lockPrompt(WRITERS.includes(run?.action) && run.isOwn);
  if (go.textContent === label) return;
  go.textContent = label;
  go.className = `go ${run ? "stop" : "primary"}`;
  go.ariaDisabled = "true";
  clearTimeout(settling);
  if (!run?.stopping) settling = setTimeout(() => (go.ariaDisabled = "false"), SETTLE_MS);
}

// Whatever would start a run asks this first.
function isFree() {
  if (kept.run) form.hint("One thing at a time: wait for this to end, or press Stop.");
  return !kept.run;
}

async function start(action, more = {}) {
  if (!isFree()) return;
  const run = { id: newId(), action, move: more.move, isOwn: true };
  form.hint("");
  results.tell({});
  keep({ run });
  drawBusy();
  showNews(run, { status: "Starting" });
  if (![...WRITERS, ...DRIVES].includes(action)) results.watch();
  const fields = DRIVES.includes(action) ? {} : await form.settled();
  if (run.stopping) return end(run, { stopped: true });
  if (!fields)
    return end(run, { error: { problem: "The file did not open, so nothing began.", remedy: "Add another." } });
  run.sentAt = Date.now();
  keep();
  trigger("submit", { tab: kept.tab, run: run.id, action, fields, ...more });
  follow(run);
}

function showNews(run, news) {
  const isDrives = DRIVES.includes(run.action);
  // Each side says what the other is busy with.
  const elsewhere = (where) => ({ ...news, preview: "", status: news.status && `In ${where}: ${news.status}` });
  drive.showRun(news.status ? run : null, isDrives ? news : elsewhere("Create"));
  if (isDrives) form.showWriting(elsewhere("Drive"));
  else if (WRITERS.includes(run.action)) form.showWriting(news);
  else results.showRun(news);
}

async function follow(run) {
  let seen = { made: [] };
  for (;;) {
    await pause(POLL_MS);
    const reply = await replyOf(call("poll_run", { run: run.id, stop: run.stopping, previews: seen.previews }));
    const news = reply?.run;
    if (!reply) {
      showNews(run, { status: "The connection is lost. Reconnecting…" });
      await pause(RETRY_MS);
    } else if (news?.id === run.id) {
      if (!news.running) return end(run, news);
      if (!run.hasArrived) keep({ run: Object.assign(run, { hasArrived: true }) });
      if (news.made.length > seen.made.length) results.refresh();
      seen = news;
      showNews(run, news);
    } else if (news) {
      showNews(run, {});
      form.hint("Another of your pages began this. Yours can start when it ends.");
      return join(news);
    } else if (run.hasArrived || !run.sentAt || Date.now() - run.sentAt > ARRIVAL_MS) {
      const problem = run.hasArrived
        ? "The app no longer has this run: it may have restarted."
        : "The app did not get that.";
      return end(run, { error: { problem, remedy: "Your settings are as they were, so try again." } });
    }
  }
}

function join({ id, action }) {
  keep({ run: { id, action, hasArrived: true } });
  drawBusy();
  follow(kept.run);
}

async function end(run, { made = [], written, stopped, error }) {
  const [writes, drives] = [WRITERS, DRIVES].map((actions) => actions.includes(run.action));
  if (drives) await drive.ended(run.isOwn ? { made, stopped, error } : {});
  else if (made.length) await results.open(made[0]);
  showNews(run, {});
  form.hint("");
  if (drives) {
    drive.describeModel();
    if (run.isOwn && tab.dataset.activity !== "drive") form.hint("", error);
  } else if (!writes) {
    const saved = made.length ? "What was finished is in your results." : "Nothing was saved.";
    results.tell({ error, note: stopped && `Stopped. ${saved}` });
  } else if (run.isOwn && written) {
    form.suggest(written);
    const next = run.action === "imagine" ? "guessed what happens next" : "wrote this prompt";
    form.hint(`The reasoner ${next}. Edit it if you like, then press Generate.`);
  } else if (run.isOwn) {
    const next = run.action === "imagine" ? "Describe what should happen next, then press Generate." : "";
    form.hint(stopped ? `Stopped. Your prompt is as it was. ${next}` : next, error);
  }
  const { waiting } = kept;
  keep({ run: null, waiting: null });
  drawBusy();
  if (!drives) form.describeModel();
  if (waiting) start("imagine", waiting);
}

function stop() {
  kept.run.stopping = true;
  keep();
  drawBusy();
}

go.onclick = ({ detail: clicks }) => {
  if (clicks > 1 || go.ariaDisabled === "true") return;
  if (kept.run) stop();
  else form.generate();
};

async function resume() {
  const { visitor, run } = await insist("poll_run");
  if (kept.visitor !== visitor) {
    // Somebody else has logged in.
    for (const name of Object.keys(kept)) if (name !== "tab") delete kept[name];
    keep({ visitor });
  }
  const earlier = kept.run;
  drawBusy();
  if (earlier) showNews(earlier, { status: "Starting" });
  // The form comes first, since a run that has ended meanwhile may write into it.
  await Promise.all([form.restore(), results.refresh(), drive.restore()]);
  if (earlier) follow(earlier);
  else if (run && !kept.run) join(run);
}

// Not before the tab is first opened, which many visits never do.
let resumed = null;
const whenResumed = () => (resumed ??= resume());
new IntersectionObserver((changes) => {
  if (!changes.at(-1).isIntersecting) return;
  if (resumed) form.retryModel();
  whenResumed();
}).observe(tab);

watch("value", async () => {
  const { mode, hasFile, imagine } = props.value;
  await whenResumed();
  if (mode) drive.show("create");
  form.fileChanged(mode, hasFile);
  if (!imagine) return;
  if (!kept.run) return start("imagine", imagine);
  keep({ waiting: imagine });
  form.hint("The clip is ready. When this run ends, the reasoner will guess what happens next.");
});
