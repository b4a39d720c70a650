// The machine as it is now, and one row a model. It polls while the tab is in sight.
// Rows are updated in place, so that one that is open stays open.

const LABELS = { download: "Download", build: "Build engine", load: "Load", unload: "Unload", stop: "Stop" };
const [IDLE_MS, BUSY_MS] = [2000, 400];
const rows = new Map();
// What the Hub said about each model's files.
const downloads = new Map();
const call = async (name, message = {}) => (await server[name](message).catch(() => {})) || null;
let models = [];
let work = {};
let refusal = {};
let isInSight = false;
let isActing = false;
// The work after which the models were last listed. Null asks for a new list.
let listedAfter = null;
let wake = () => {};

function fill(node, tag, texts, prepare = () => {}) {
  drawList(node, texts, (text) => {
    const child = Object.assign(document.createElement(tag), { textContent: text });
    prepare(child, text);
    return child;
  });
}

function drawMachine(machine) {
  for (const name of ["name", "facts", "memory", "loaded"]) setText(part(name, part("machine")), machine[name]);
  const percent = Math.round(100 * machine.used);
  part("gauge").hidden = false;
  part("bar").setAttribute("aria-valuenow", percent);
  part("used").style.width = `${percent}%`;
}

function drawRow(model) {
  const row = rows.get(model.key);
  const own = work.key === model.key ? work : {};
  const { size = "", why } = (model.actions.includes("download") && downloads.get(model.key)) || {};
  setText(part("name", row), model.name);
  setText(part("runs", row), model.runs || "Cannot run here");
  part("memory", row).textContent = model.memory;
  part("download", row).textContent = model.download || size;
  row.classList.toggle("unfit", !model.runs);
  fill(part("marks", row), "span", model.marks, (mark, text) => (mark.dataset.mark = text));
  fill(part("reasons", row), "li", [...model.reasons, ...(why ? [`${why.problem} ${why.remedy}`] : [])]);
  setText(part("advice", row), model.advice);
  fill(part("buttons", row), "button", own.running ? ["stop"] : model.actions, (button, action) => {
    Object.assign(button, { type: "button", className: "pill", textContent: LABELS[action] });
    button.onclick = ({ detail: clicks }) => clicks > 1 || act(action, model.key);
  });
  for (const button of part("buttons", row).children)
    button.disabled = Boolean(isActing || (work.running && !own.running));
  showProgress(part("working", row), own.status, own.fraction);
  setText(part("note", row), own.note);
  showError(part("error", row), refusal.key === model.key ? refusal.error : own.error);
}

function drawListing(listing) {
  models = listing.models;
  part("engines").hidden = false;
  setText(part("lead"), listing.lead);
  for (const { key } of models) if (!rows.has(key)) rows.set(key, copyOf("model"));
  for (const kind of ["reasoner", "generator"]) {
    const keys = models.filter((model) => model.kind === kind).map(({ key }) => key);
    drawList(part(kind), [null, ...keys], (key) => rows.get(key) ?? copyOf("headings"));
  }
}

async function measureDownloads() {
  for (const { key, actions } of models) {
    if (!isInSight || !actions.includes("download") || downloads.has(key)) continue;
    downloads.set(key, { size: "…" });
    downloads.set(key, (await call("measure_download", { key })) ?? { size: "Size unknown" });
    models.forEach(drawRow);
  }
}

async function act(action, key) {
  isActing = true;
  models.forEach(drawRow);
  const lost = { error: { problem: "The app cannot be reached.", remedy: "Try again." } };
  refusal = { key, ...((await call("act", { action, key })) ?? lost) };
  isActing = false;
  wake();
}

async function poll() {
  const reply = await call("poll_machine");
  if (!reply) return setText(part("facts"), "The connection is lost. Reconnecting…");
  drawMachine(reply.machine);
  const news = reply.work ?? {};
  const after = news.running ? "" : (news.id ?? "");
  if (listedAfter === null || (!news.running && after !== listedAfter)) {
    const listing = await call("list_models");
    if (!listing) return;
    listedAfter = after;
    drawListing(listing);
    measureDownloads();
  }
  work = news;
  models.forEach(drawRow);
}

new IntersectionObserver((changes) => {
  isInSight = changes.at(-1).isIntersecting;
  // Other tabs download and load models too, and the Hub may be back.
  listedAfter = null;
  for (const [key, { why }] of downloads) if (why) downloads.delete(key);
  wake();
}).observe(part("engines-tab"));

(async () => {
  for (;;) {
    const woken = new Promise((resolve) => (wake = resolve));
    if (isInSight) await poll();
    const timer = isInSight && setTimeout(wake, work.running ? BUSY_MS : IDLE_MS);
    await woken;
    clearTimeout(timer);
  }
})();
