// The Generate tab's right side: a run's progress, a result with those made beside it, and the gallery.

// biome-ignore lint/correctness/noUnusedVariables: generate.js calls it.
function generateResults({ kept, keep, insist, drawTiles, start, isFree, form, drive }) {
  const [panel, ranking] = [part("result-panel"), part("ranking")];
  const gallery = element.querySelector("#gallery");
  const own = (name) => part(name, panel);
  let view = {};
  let pages = 1;
  let asked = 0;
  let isRunning = false;
  let leader = null;
  // False once the user has chosen to look at an older result while the run goes on.
  let watchesRun = true;

  // On a phone the panel is below the form, and anywhere the gallery may have pushed it out of sight.
  const reveal = (node = own("screen")) => requestAnimationFrame(() => node.scrollIntoView({ block: "nearest" }));

  function tell({ error, note }) {
    showError(own("error"), error);
    setText(own("note"), note);
    if (error) reveal(own("error"));
  }

  function drawPanel() {
    const shown = isRunning && watchesRun ? "working" : view.result ? "result" : "empty";
    panel.dataset.view = shown;
    own("about").hidden = own("media").hidden = shown !== "result";
    ranking.hidden = shown !== "result" || !view.ranking;
    own("preview").hidden = shown !== "working" || !own("preview").hasAttribute("src");
    if (shown !== "result") for (const player of panel.querySelectorAll("video")) player.pause();
    for (const button of part("results").querySelectorAll("button[name]")) {
      button.ariaCurrent = shown === "result" && button.name === view.result.id;
    }
  }

  function drawMedia({ url, picture, sound }) {
    const media = Object.assign(copyOf(picture ? "picture" : "player"), { src: appUrl(url) });
    if (picture) return media;
    const moves = !matchMedia("(prefers-reduced-motion)").matches;
    return Object.assign(media, { muted: !sound || Boolean(view.comparison), autoplay: moves });
  }

  // What a result was made from, playing in step with it, or the plot of its actions.
  function drawCompanion({ title, url, picture }) {
    const figure = copyOf(picture ? "plot" : "companion");
    figure.firstChild.src = appUrl(url);
    figure.lastChild.textContent = title;
    if (!picture) keepInStep(own("player"), [figure.firstChild]);
    return figure;
  }

  function drawComparison({ sides, rows, sentence }) {
    // The names go in the middle, so that each model's figures are under its picture.
    drawList(own("sides"), [sides[0], null, sides[1]], (side) => {
      if (!side) return document.createElement("td");
      const heading = copyOf("side");
      Object.assign(heading.firstChild, { textContent: side.model, name: side.id, onclick: () => choose(side.id) });
      return heading;
    });
    drawList(own("measures"), rows, ([name, left, right]) => {
      const row = document.createElement("tr");
      row.insertCell().textContent = left;
      row.append(Object.assign(document.createElement("th"), { scope: "row", textContent: name }));
      row.insertCell().textContent = right;
      return row;
    });
    setText(own("sentence"), sentence);
  }

  function drawTake(take) {
    const row = copyOf("take");
    for (const name of ["place", "scores", "seed", "critique"]) setText(part(name, row), take[name]);
    if (take.src) row.querySelector("img").src = take.src;
    Object.assign(part("tile", row), { name: take.name, onclick: () => choose(take.name) });
    return row;
  }

  function draw() {
    const { result, comparison, gallery: listing } = view;
    drawList(own("media"), comparison?.sides ?? (result ? [result] : []), drawMedia);
    // A new player needs new followers.
    if (own("media").firstChild !== leader) own("companions").drawn = null;
    leader = own("media").firstChild;
    drawList(own("companions"), view.companions ?? [], drawCompanion);
    panel.classList.toggle("comparing", Boolean(comparison));
    own("comparison").hidden = !comparison;
    if (comparison) drawComparison(comparison);
    if (result) {
      for (const name of ["maker", "engine", "recipe"]) setText(own(name), result[name]);
      setText(own("said"), result.prompt);
      setText(own("warning"), result.warnings);
      Object.assign(own("download"), { href: appUrl(result.url), download: result.fileName });
      own("restore").hidden = !result.fitsForm;
      own("download-actions").hidden = !view.actions;
      if (view.actions) own("download-actions").href = appUrl(view.actions.url);
      own("download-actions").download = view.actions?.fileName;
    }
    setText(part("sentence", ranking), view.ranking?.sentence);
    drawList(part("takes", ranking), view.ranking?.takes ?? [], drawTake);
    gallery.hidden = !listing.tiles.length && !listing.note;
    drawTiles(gallery, listing.tiles, ({ name }) => choose(name));
    part("older").hidden = !listing.more;
    setText(part("note", gallery), listing.note);
    drawPanel();
  }

  async function refresh(more = {}) {
    const mine = ++asked;
    const reply = await insist("show_results", { current: kept.current, pages, ...more });
    if (mine !== asked) return;
    // A late reply about the same result must not take back the question.
    if (reply.result?.id !== view.result?.id) own("delete").textContent = "Delete";
    view = reply;
    keep({ current: view.result?.id });
    if (view.error) tell(view);
    draw();
  }

  function open(name) {
    keep({ current: name });
    return refresh();
  }

  async function choose(name) {
    watchesRun = false;
    tell({});
    await open(name);
    reveal();
  }

  const onSingleClick = (name, act) => (own(name).onclick = ({ detail: clicks }) => clicks > 1 || act(view.result.id));
  onSingleClick("restore", async (name) => {
    if (element.querySelector("textarea[readonly]") && !isFree()) return;
    const error = await form.takeSettings(name);
    if (error) tell({ error });
    else form.hint("These are that result’s settings. Change what you like, then press Generate.");
  });
  onSingleClick("reproduce", (name) => {
    if (!isFree()) return;
    start("reproduce", { name });
    if (view.result.fitsForm) form.takeSettings(name);
  });
  onSingleClick("delete", () => {
    if (own("delete").textContent === "Delete") own("delete").textContent = "Delete for good?";
    else refresh({ delete: true });
  });
  own("delete").onblur = () => (own("delete").textContent = "Delete");
  onSingleClick("drive-from", drive.startFrom);
  onSingleClick("ask-about", (name) => {
    openTab("ask");
    askMediaPanel().beginOpening();
    trigger("select", { name });
  });
  part("older").onclick = () => refresh({ pages: ++pages });
  form.onEdit(() => showError(own("error"), null));

  return {
    open,
    refresh,
    tell,
    watch() {
      watchesRun = true;
      drawPanel();
      reveal();
    },
    // With no status, the run is over.
    showRun({ status, fraction, preview }) {
      isRunning = Boolean(status);
      if (preview) own("preview").src = preview;
      if (!isRunning) own("preview").removeAttribute("src");
      showProgress(own("working"), status, fraction);
      drawPanel();
    },
  };
}
