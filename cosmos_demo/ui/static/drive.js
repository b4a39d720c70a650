// Drive, for the Generate tab and for the kiosk. The app stores the drive; this keeps only the place in it.
//
// The `host` has the one busy state. It gives `place` (what to keep across a reload), `keep`, `call`,
// `start`, `stop`, `preset` and `useDriver`, and tells of its runs through `showRun` and `ended`.

// biome-ignore lint/correctness/noUnusedVariables: generate_drive.js and kiosk_drive.js call it.
function driveIn(root, host) {
  // The app's own file, with nobody's text in it.
  root.innerHTML = props.driveMarkup;
  const own = (name) => part(name, root);
  const { place } = host;
  const BUSY = "One thing at a time: wait for this to end, or press Stop.";
  const KEYS = { arrowup: "ahead", arrowleft: "left", arrowright: "right", arrowdown: "reverse" };
  Object.assign(KEYS, { w: "ahead", a: "left", d: "right", s: "reverse" });
  const DOING = {
    ahead: "go ahead",
    left: "turn left",
    right: "turn right",
    reverse: "reverse",
    path: "follow this path",
  };
  const stage = driveStage(own("drive-stage"), { goTo, canDraw: canSteer, follow: (path) => steer({ path }) });
  const drawMap = driveMap(own("drive-map").lastChild, goTo);
  let [driver, drive, running, pages, asked] = [null, null, null, 1, 0];
  // Whether the one move on screen is played, or only its last frame is shown.
  let plays = false;
  // A move waits for the picture that was picked just before it.
  let opening = null;

  const moveTo = (changes) => host.keep(Object.assign(place, changes));
  const stepAt = (id) => drive?.steps.find((step) => step.id === id);

  function tell({ advice, error }) {
    setText(own("drive-advice"), advice);
    showError(own("drive-failure"), error);
  }

  function isFree() {
    if (running) tell({ advice: BUSY });
    return !running;
  }

  function canSteer() {
    if (driver && !driver.canDrive) tell({ advice: "Choose a model that can be steered first." });
    return driver?.canDrive && isFree();
  }

  function drawTile(tile, choose) {
    const button = copyOf("drive-tile");
    button.firstChild.src = tile.src.startsWith("data:") ? tile.src : appUrl(tile.src);
    setText(part("length", button), tile.badge);
    setText(part("title", button), tile.title);
    return Object.assign(button, { name: tile.id ?? "", onclick: ({ detail }) => detail > 1 || choose(tile) });
  }

  function drawWarning() {
    const isForeign = driver?.miniature && drive && !drive.miniatureKnows;
    const foreign = `${driver?.name} knows only its own road, and will turn this picture into it. Other pictures need Cosmos.`;
    const notes = [driver?.whyNot, isForeign && foreign, drive?.note, !running && current()?.note].filter(Boolean);
    own("drive-warning").hidden = !notes.length;
    setText(own("drive-warning-text"), notes.join(" "));
    drawList(own("drive-offers"), driver?.canDrive === false ? driver.offers : [], (offer) => {
      const button = Object.assign(document.createElement("button"), { type: "button", className: "pill" });
      return Object.assign(button, { textContent: offer.button, onclick: () => isFree() && host.useDriver(offer) });
    });
  }

  const current = () => drive?.futures.find(({ id }) => id === drive.at);

  function story() {
    if (running?.action === "move")
      return [
        "Imagining…",
        running.move ? `What happens if you ${DOING[running.move]}?` : "Another of your pages is driving.",
      ];
    if (running?.action === "judge") return ["Which is safer?", "The reasoner is watching both."];
    if (driver?.canDrive === false) return ["Pick a model to drive", ""];
    if (!drive?.at) return ["Where to?", "Press an arrow, or draw a path on the picture. The model imagines the rest."];
    if (drive.opinion) return [drive.opinion.headline, drive.opinion.credit];
    if (drive.beside) return ["Two futures", "Pick one, and drive on from it."];
    return [
      `Move ${drive.route.length}: ${current().title.toLowerCase()}`,
      "Drive on, or go back and try another way.",
    ];
  }

  function draw() {
    const [heading, lead] = story();
    const isMoving = running?.action === "move";
    setText(own("drive-heading"), heading);
    setText(own("drive-lead"), lead);
    setText(own("drive-reason"), !isMoving && drive?.opinion?.reason && `“${drive.opinion.reason}”`);
    own("not-cosmos").hidden = !(current()?.miniature ?? driver?.miniature);
    drawWarning();
    const named = (future, index) => ({ ...future, name: drive.beside && `${"AB"[index]} · ${future.title}` });
    stage.showPicture(drive && appUrl(drive.picture));
    stage.play(drive && !isMoving && (plays || drive.beside) ? drive.futures.map(named) : []);
    stage.mark(drive?.at, drive?.opinion?.safer);
    own("judge").hidden = !drive?.beside || Boolean(drive.opinion || running);
    drawMap(drive ?? { steps: [], route: [], at: "" });
    own("drive-credit").hidden = own("save-drive").hidden = !drive?.at;
    own("delete-drive").hidden = !drive?.steps.length;
    setText(own("drive-line"), current()?.line);
    setText(own("drive-details"), current()?.details);
    own("again").textContent = running?.stopping ? "Stopping…" : running ? "Stop" : "Replay";
    own("again").classList.toggle("stop", Boolean(running));
    // They stay clickable, and then say why they do nothing.
    own("again").classList.toggle("idle", !running && !drive?.at);
    own("back").classList.toggle("idle", Boolean(running) || !drive?.at);
    for (const arrow of root.querySelectorAll(".drive-pad [name]")) {
      arrow.classList.toggle("pressed", running?.move === arrow.name);
      arrow.classList.toggle("idle", Boolean(running) || !driver?.canDrive);
    }
    for (const tile of own("drive-tiles").children) tile.ariaCurrent = tile.name === drive?.id;
  }

  // Gives the error, if there is one. After an error about a new picture, the drive from before stays.
  async function load(message = {}, { playing = false, isNew = false } = {}) {
    const mine = ++asked;
    const { id, at, beside } = place;
    const reply = await host.call("show_drive", { drive: id, at, beside, pages, ...message });
    if (mine !== asked) return;
    if (reply.drive?.id !== drive?.id) own("delete-drive").textContent = "Delete the drive";
    if (reply.drive || !isNew) {
      [drive, plays] = [reply.drive, playing];
      moveTo({ id: drive?.id, at: drive?.at, beside: drive?.beside });
    }
    own("drive-recent").hidden = !reply.recent.tiles.length;
    own("older-drives").hidden = !reply.recent.more;
    drawList(own("drive-tiles"), reply.recent.tiles, (tile) =>
      drawTile(tile, () => open({ drive: tile.id, at: null })),
    );
    draw();
    if (reply.error) tell(reply);
    if (!drive && !isNew) await load({ place: driver.places[0].title }, { isNew: true });
  }

  // `find` gives the message that names the picture or the drive, or nothing if it has failed.
  function open(find) {
    if (!isFree()) return;
    tell({});
    opening = Promise.resolve(find).then((message) => message && load(message, { isNew: true }));
    opening.then(() => own("drive-stage").scrollIntoView({ block: "nearest" }));
  }

  function goTo(at, playing = false) {
    if (!isFree() || at === place.at) return;
    tell({});
    moveTo({ at, beside: at && stepAt(at)?.parent === stepAt(place.at)?.parent ? place.at : place.cameFrom });
    load({}, { playing });
  }

  function goBack() {
    if (!isFree()) return;
    if (!place.at) return tell({ advice: "This is where the drive began." });
    // The next move from there is shown beside this one.
    moveTo({ cameFrom: place.at });
    goTo(stepAt(place.at).parent);
  }

  async function steer(how) {
    await opening;
    if (!canSteer() || !drive) return stage.clearPath();
    tell({});
    // It would be made with the same seed, and come out the same.
    const wanted = { parent: place.at, move: how.move, model: driver.model, preset: host.preset() };
    const made = drive.steps.find((step) => Object.keys(wanted).every((name) => step[name] === wanted[name]));
    if (made) return goTo(made.id, true);
    asked++;
    if (drive.at !== place.at) load();
    host.start("move", { drive: place.id, at: place.at, preset: wanted.preset, move: "path", ...how });
  }

  function stop() {
    host.stop();
    draw();
  }

  async function exported() {
    const { url, fileName, error } = await host.call("export_drive", { drive: place.id, at: place.at });
    tell({ error });
    return url && { url, fileName };
  }

  async function replay() {
    if (!place.at) return tell({ advice: "There is nothing to replay yet. Press an arrow." });
    const mine = ++asked;
    const whole = await exported();
    if (!whole || mine !== asked || running) return;
    plays = false;
    stage.play([]);
    stage.play([whole]).onended = draw;
  }

  async function upload(file) {
    const limit = window.gradio_config.max_file_size;
    const fail = (problem, remedy) => tell({ error: { problem, remedy } });
    if (limit && file.size > limit) return fail(`${file.name} is larger than ${limit / 1e9} GB.`, "Use a smaller one.");
    const body = new FormData();
    body.append("files", file);
    tell({ advice: `Uploading ${file.name}…` });
    const reply = await fetch(appUrl("gradio_api/upload"), { method: "POST", body }).catch(() => null);
    if (!reply?.ok) return fail(`${file.name} could not be uploaded.`, "Check that the app is running.");
    tell({});
    return { upload: (await reply.json())[0] };
  }

  function takeFiles(files) {
    if (files.length > 1) tell({ error: { problem: "A drive starts from one picture.", remedy: "Drop just one." } });
    else if (files.length && isFree()) open(Promise.resolve(files[0]).then(upload));
  }

  const onSingleClick = (button, act) => (button.onclick = ({ detail: clicks }) => clicks > 1 || act());
  for (const arrow of root.querySelectorAll(".drive-pad [name]"))
    onSingleClick(arrow, () => steer({ move: arrow.name }));
  own("back").onclick = goBack;
  onSingleClick(own("again"), () => (running ? stop() : replay()));
  onSingleClick(own("judge"), () => {
    tell({});
    if (isFree()) host.start("judge", { drive: drive.id, at: drive.at, beside: drive.beside });
  });
  onSingleClick(own("save-drive"), async () => {
    const whole = await exported();
    if (whole)
      Object.assign(document.createElement("a"), { href: appUrl(whole.url), download: whole.fileName }).click();
  });
  onSingleClick(own("delete-drive"), () => {
    const button = own("delete-drive");
    if (!isFree()) return;
    if (button.textContent === "Delete the drive") button.textContent = "Delete all its moves?";
    else opening = load({ delete: true });
  });
  own("delete-drive").onblur = () => (own("delete-drive").textContent = "Delete the drive");
  own("older-drives").onclick = () => load({ pages: ++pages });
  const chooser = root.querySelector("input[type=file]");
  onSingleClick(own("own-picture"), () => isFree() && chooser.click());
  chooser.onchange = () => {
    takeFiles([...chooser.files]);
    chooser.value = "";
  };
  if (!host.takesFiles) chooser.remove();
  const isInUse = () => root.checkVisibility() && !root.inert;
  for (const type of ["dragover", "drop"]) {
    document.addEventListener(type, (event) => {
      if (!host.takesFiles || !isInUse() || !event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      if (type === "drop") takeFiles([...event.dataTransfer.files]);
    });
  }
  document.addEventListener("keydown", (event) => {
    const isTyping = event.target.closest("input, textarea, select, [role=tab]");
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey || !isInUse()) return;
    const key = event.key.toLowerCase();
    const act = { backspace: goBack, escape: () => running && stop() }[key];
    if (!act && !KEYS[key]) return;
    event.preventDefault();
    // A key that is held down drives on as each move ends, without complaint in between.
    if (event.repeat && (act || running || own("futures").querySelector("video")?.ended === false)) return;
    if (act) act();
    else steer({ move: KEYS[key] });
  });

  return {
    open,
    isFree,
    // With a new `driver`, the drive stays as it is.
    enter(newDriver) {
      driver = newDriver;
      const places = driver.places.map((each) => drawTile(each, ({ title }) => open({ place: title })));
      own("drive-places").replaceChildren(...places, ...(host.takesFiles ? [own("own-picture"), chooser] : []));
      tell({});
      opening = place.id ? load() : load({ place: driver.places[0].title }, { isNew: true });
      return opening;
    },
    forget() {
      [drive, running, opening] = [null, null, null];
      asked++;
      for (const name of Object.keys(place)) delete place[name];
      own("drive-tiles").replaceChildren();
      stage.clearPath();
      showProgress(own("drive-progress"), "");
      tell({});
      draw();
    },
    // `run` has the `action`, and an arrow's `move`. With none, the host is free again.
    showRun(run, { status, fraction, preview } = {}) {
      const hasChanged = Boolean(run) !== Boolean(running);
      running = run;
      showProgress(own("drive-progress"), run && status, fraction);
      if (!run) stage.clearPath();
      if (hasChanged && !run && own("drive-advice").textContent === BUSY) setText(own("drive-advice"), "");
      if (hasChanged) draw();
      if (preview && run.action === "move") stage.showPicture(preview);
    },
    async ended({ made = [], stopped, error }) {
      if (made.length) moveTo({ at: made[0], beside: place.cameFrom });
      if (driver) await load({}, { playing: made.length > 0 });
      if (!own("drive-failure").hidden) return;
      tell({ error, advice: stopped && !made.length && "Stopped. The drive is as it was." });
    },
  };
}
