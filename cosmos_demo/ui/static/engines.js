// One row a model. Rows are updated in place, so that one that is open stays open.

const rows = new Map();
const LABELS = { download: "Download", build: "Build engine", load: "Load", unload: "Unload", stop: "Stop" };

function fill(node, tag, texts, prepare = () => {}) {
  drawList(node, texts, (text) => {
    const child = Object.assign(document.createElement(tag), { textContent: text });
    prepare(child, text);
    return child;
  });
}

function drawRow(model, work) {
  if (!rows.has(model.key)) rows.set(model.key, part(model.kind).appendChild(copyOf("model")));
  const row = rows.get(model.key);
  const own = work.key === model.key ? work : {};
  setText(part("name", row), model.name);
  setText(part("runs", row), model.runs || "Cannot run here");
  part("memory", row).textContent = model.memory;
  row.classList.toggle("unfit", !model.runs);
  fill(part("marks", row), "span", model.marks, (mark, text) => (mark.dataset.mark = text));
  fill(part("reasons", row), "li", model.reasons);
  setText(part("advice", row), model.advice);
  fill(part("buttons", row), "button", own.status ? ["stop"] : model.actions, (button, action) => {
    Object.assign(button, { type: "button", className: "pill", textContent: LABELS[action] });
    button.onclick = ({ detail: clicks }) =>
      clicks > 1 || trigger(action === "stop" ? "stop" : "submit", { action, key: model.key });
  });
  for (const button of part("buttons", row).children) button.disabled = Boolean(work.status && !own.status);
  showProgress(part("working", row), own.status, own.fraction);
  setText(part("note", row), own.note);
  showError(part("error", row), own.error);
}

drawOnChange(({ lead, models = [], work = {} }) => {
  part("engines").hidden = !models.length;
  setText(part("lead"), lead);
  for (const model of models) drawRow(model, work);
});
