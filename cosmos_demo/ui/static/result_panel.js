// The Generate tab's result, or its progress and preview.

const [panel, player, picture] = [part("result-panel"), part("player"), part("picture")];
let shown = null;

function showResult(result) {
  if (result?.id === shown?.id) return;
  shown = result;
  part("delete").textContent = "Delete";
  if (!result) return;
  const url = appUrl(result.url);
  (result.picture ? picture : player).src = url;
  player.muted = !result.sound;
  Object.assign(part("download"), { href: url, download: result.fileName });
  for (const name of ["line", "recipe"]) setText(part(name), result[name]);
  setText(part("said"), result.prompt);
  setText(part("warning"), result.warnings);
  if (!result.picture && !matchMedia("(prefers-reduced-motion)").matches) player.play().catch(() => {});
}

drawOnChange(({ status, fraction, preview, result, error, note }) => {
  const view = status ? "working" : result ? "result" : "empty";
  if (!status) showResult(result);
  // On a phone the result panel is below the form.
  if (error || (view === "working" && panel.dataset.view !== view)) {
    requestAnimationFrame(() => panel.scrollIntoView({ block: "nearest" }));
  }
  panel.dataset.view = view;
  player.hidden = view !== "result" || result.picture;
  if (player.hidden) player.pause();
  picture.hidden = view !== "result" || !result.picture;
  part("about").hidden = view !== "result";
  part("preview").hidden = !preview;
  if (preview && part("preview").src !== preview) part("preview").src = preview;
  showProgress(part("working"), status, fraction);
  showError(part("error"), error);
  setText(part("note"), note);
});

element.addEventListener("click", ({ target, detail: clicks }) => {
  const button = target.closest("button[data-action]");
  if (!button || clicks > 1) return;
  if (button.textContent === "Delete") button.textContent = "Delete for good?";
  else trigger("submit", { action: button.dataset.action, name: shown.id });
});
part("delete").onblur = () => (part("delete").textContent = "Delete");
part("ask-about").onclick = () => {
  openTab("ask");
  askMediaPanel().beginOpening();
  trigger("select", { name: shown.id });
};
