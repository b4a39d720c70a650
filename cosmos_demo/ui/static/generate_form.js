// The Generate tab's form, its examples, and the banner that names the model.

// biome-ignore lint/correctness/noUnusedVariables: generate.js calls it.
function generateForm({ kept, keep, call, insist, drawTiles, start, isFree }) {
  const form = part("generate-form");
  const field = form.elements;
  const box = form.querySelector("#prompt");
  const offerBar = element.querySelector("#generate-offer");
  const CHECK_MS = 150;
  // These mean something else to another model.
  const MODELS_OWN = [
    "aspect",
    "frames",
    "size",
    "fps",
    "steps",
    "guidance",
    "shift",
    "sound",
    "approximate",
    "tensor_cores",
  ];
  const blank = (names) => Object.fromEntries(names.map((name) => [name, ""]));
  const read = () => Object.fromEntries(new FormData(form));
  const mode = () => props.modes.find(({ name }) => name === field.mode.value);
  const isRestyling = () => field.mode.value === props.restyle.mode;
  const mediaPanel = () => document.querySelector("#generate-media .media-panel");
  const showField = (name, isShown) => (field[name].closest("label").hidden = !isShown);
  // A reply is drawn only if nothing newer has been asked since.
  const asked = { choices: 0, card: 0, check: 0 };
  let choices = {};
  let filling = Promise.resolve();
  let checking = null;
  // A restyled clip keeps its own frame rate.
  let clipRate = null;

  function addSegments(group, name, options, checked) {
    for (const [value, title] of options) {
      const label = group.appendChild(copyOf("segment"));
      Object.assign(label.firstChild, { name, value, checked: value === checked });
      label.lastChild.textContent = title;
    }
  }

  function setOptions(list, options, wanted = list.value) {
    drawList(list, options, ([value, label]) => new Option(label ?? value, value));
    if (list.matches("select"))
      list.value = options.some(([value]) => String(value) === wanted) ? wanted : options[0]?.[0];
  }

  // Each length is named in seconds at the frame rate that is set.
  function drawLengths(wanted = field.frames.value) {
    const rate = Number(field.fps.value) > 0 ? Number(field.fps.value) : (clipRate ?? choices.fps);
    const counts = [...new Set([...(choices.lengths || []), Number(wanted)])].filter((count) => count && rate);
    const lengths = counts.sort((a, b) => a - b).map((count) => [count, `${(count / rate).toFixed(1)} s`]);
    setOptions(field.frames, [["", "Auto"], ...lengths], wanted);
  }

  function drawChoices({ compare }) {
    const { models, aspects = [], sizes = {}, rates = [], tensorCores = [], words } = choices;
    const alone = (values) => values.map((value) => [value]);
    setOptions(field.model, models, choices.model);
    const others = models.filter(([name]) => name !== choices.model);
    setOptions(field.compare, [["", "No other model"], ...others], compare);
    setOptions(field.aspect, [["", "Auto"], ...alone(aspects)]);
    setOptions(part("sizes"), alone(Object.keys(sizes)));
    setOptions(part("rates"), alone(rates));
    const rounded = tensorCores.map((name) => [name, `${name.toUpperCase()}, less exact`]);
    setOptions(field.tensor_cores, [["", "Usual precision"], ...rounded]);
    showField("tensor_cores", rounded.length);
    showField("model", models.length);
    showField("compare", others.length);
    showField("approximate", choices.approximate);
    setText(part("words"), words && `It knows only: ${words}.`);
    part("expand").classList.toggle("unavailable", Boolean(words));
    part("unguarded").hidden = !choices.unguarded;
  }

  // Restyling has examples and settings of its own.
  function drawMode() {
    const ideas = (isRestyling() ? choices.restyleIdeas : choices.ideas) ?? [];
    form.querySelector("#ideas").hidden = !ideas.length;
    form.querySelector("#ideas").classList.toggle("square", Boolean(choices.words) && !isRestyling());
    drawTiles(form.querySelector("#ideas"), ideas, takeIdea);
    for (const label of form.querySelectorAll(".restyling")) label.hidden = !isRestyling();
    showField("edge_threshold", isRestyling() && field.follow.value.includes("edge"));
    showField("blur_strength", isRestyling() && field.follow.value.includes("blur"));
    field.prompt.placeholder = isRestyling()
      ? "Describe the same scene as it should look: in rain, at night…"
      : "Describe what you would like to see…";
    const [headline, lead] = isRestyling() ? props.restyle.invitation : props.invitation;
    for (const [name, text] of Object.entries({ headline, lead }))
      if (mediaPanel()) setText(part(name, mediaPanel()), text);
    showField("frames", mode().video);
    showField("sound", choices.sound && !isRestyling());
  }

  function write({ model, compare, frames, ...values }) {
    for (const [name, value] of Object.entries(values)) {
      if (field[name]?.type === "checkbox") field[name].checked = Boolean(value) && choices[name];
      else if (field[name]) field[name].value = value;
    }
    // A value that this model or machine does not offer.
    for (const menu of form.querySelectorAll("select")) if (menu.selectedIndex < 0) menu.selectedIndex = 0;
    drawLengths(frames);
    changed();
  }

  // Sets the model and then the other `fields`, since the model decides what they may be.
  function fill(fields) {
    const mine = ++asked.choices;
    filling = insist("offer_choices", { fields }).then((reply) => {
      if (mine !== asked.choices) return;
      choices = reply;
      drawChoices(fields);
      write({ ...blank(MODELS_OWN), ...fields });
      describeModel();
    });
    return filling;
  }

  async function describeModel() {
    const mine = ++asked.card;
    const reply = await call("describe_model", { fields: { model: field.model.value } });
    if (!reply || mine !== asked.card) return;
    const { card, offer } = reply;
    // The app escaped every text in it.
    drawList(part("card-slot"), [card], (html) => document.createRange().createContextualFragment(html));
    offerBar.hidden = !offer;
    setText(part("sentence", offerBar), offer?.sentence);
    setText(part("take-offer"), offer?.button);
    part("take-offer").onclick = ({ detail: clicks }) => clicks > 1 || takeOffer(offer);
  }

  async function takeOffer({ fields, prompt, starts }) {
    if (!isFree()) return;
    // The user's own words stay. One model's examples mean little to the other.
    const typed = field.prompt.value.trim();
    if (!typed || choices.ideas?.concat(choices.restyleIdeas).some((idea) => idea.prompt === typed)) suggest(prompt);
    fill({ ...fields, takes: "" });
    form.dispatchEvent(new Event("edited"));
    if (starts) start("generate");
  }

  function takeIdea(idea) {
    if (field.prompt.readOnly && !isFree()) return;
    suggest(idea.prompt);
    write({ mode: idea.mode });
    edited();
    if (idea.opens) openFile({ idea: idea.name });
  }

  function openFile(which) {
    mediaPanel()?.beginOpening();
    trigger("upload", { tab: kept.tab, fields: { model: field.model.value }, ...which });
  }

  // Puts in a prompt that the user did not type, and keeps what they did for "Back to my words".
  function suggest(prompt) {
    const before = field.prompt.value;
    if (before !== kept.suggested) keep({ ownWords: before.trim() ? before : "" });
    keep({ suggested: prompt });
    field.prompt.value = prompt;
    changed();
  }

  function hint(text, error) {
    setText(part("advice"), text);
    showError(part("error", box), error);
    if (text || error)
      requestAnimationFrame(() => part(error ? "error" : "advice", box).scrollIntoView({ block: "nearest" }));
  }

  function changed() {
    const prompt = field.prompt.value;
    keep({ fields: read() });
    part("undo").hidden = !kept.ownWords || prompt !== kept.suggested || prompt === kept.ownWords;
    drawMode();
    const slot = part("media-slot");
    slot.hidden = !mode().file;
    // The media panel is a widget of its own, which Gradio can only put beside this one.
    if (!slot.firstElementChild) slot.replaceChildren(document.getElementById("generate-media") ?? "");
    clearTimeout(checking);
    checking = setTimeout(check, CHECK_MS);
  }

  async function check() {
    const mine = ++asked.check;
    const reply = await call("check_form", { fields: { ...read(), prompt: "" } });
    if (!reply || mine !== asked.check) return;
    setText(part("settings-summary"), reply.summary);
    part("settings-summary").classList.toggle("refused", Boolean(reply.refused));
    setText(part("caution"), reply.caution);
    clipRate = reply.fps;
    drawLengths();
  }

  // What was said about the form as it was no longer holds.
  function edited() {
    if (!kept.waiting) hint("");
    form.dispatchEvent(new Event("edited"));
  }

  function generate() {
    if (field.prompt.value.trim()) return start("generate");
    hint("Describe what you would like to see, or pick an example.");
    field.prompt.focus();
  }

  form.oninput = ({ target: { name, value } }) => {
    if (name === "model") fill({ model: value, compare: field.compare.value });
    if (name === "preset") write(blank(["size", "steps", "guidance", "shift"]));
    // A size that contradicts the chosen aspect ratio gives way to it.
    if (name === "aspect" && value && choices.sizes[field.size.value] !== value) field.size.value = "";
    if (name === "fps") drawLengths();
    if (name === "takes" && value) field.compare.value = "";
    if (name === "compare" && value) field.takes.value = "";
    changed();
    edited();
  };
  form.onsubmit = (event) => event.preventDefault();
  field.prompt.onkeydown = (event) => {
    if (event.key !== "Enter" || !(event.shiftKey || event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    generate();
  };
  part("expand").onclick = ({ detail: clicks }) => {
    if (clicks > 1) return;
    if (choices.words) hint("This miniature knows only a few words, so a longer prompt would make its results worse.");
    else start("expand");
  };
  part("undo").onclick = () => {
    if (field.prompt.readOnly && !isFree()) return;
    field.prompt.value = kept.ownWords;
    changed();
    edited();
  };

  const modes = props.modes.map(({ name, title }) => [name, title]);
  const presets = props.presets.map((name) => [name, name[0].toUpperCase() + name.slice(1)]);
  addSegments(part("modes"), "mode", modes, "video");
  addSegments(part("presets"), "preset", presets, props.presets[0]);
  setOptions(field.follow, props.restyle.follows);
  for (const name of ["edge_threshold", "blur_strength"]) setOptions(field[name], props.restyle.strengths);
  setOptions(field.takes, [["", "One"], ...props.takes.map((count) => [count, `Best of ${count}`])]);

  return {
    describeModel,
    generate,
    hint,
    suggest,
    model: () => field.model.value,
    onEdit: (listener) => form.addEventListener("edited", listener),
    lockPrompt: (isLocked) => (field.prompt.readOnly = Boolean(isLocked)),
    showWriting: ({ status, fraction }) => showProgress(part("writing"), status, fraction),
    // A server that was down may be up by now.
    retryModel: () => choices.models && !choices.ideas && fill({ model: field.model.value }),
    async restore() {
      await fill(kept.fields || {});
      form.inert = false;
      if (kept.hasFile) openFile({});
    },
    // The fields, once the model's choices and the file to start from have arrived. Null if that file is bad.
    async settled() {
      await filling;
      const hasFailed = mode().file && mediaPanel()?.isOpening() && (await mediaPanel().opened);
      return hasFailed ? null : read();
    },
    fileChanged(newMode, hasFile) {
      if (hasFile !== undefined) keep({ hasFile });
      write(newMode ? { mode: newMode } : {});
    },
    // The settings of a stored result. Gives the error, if there is one.
    async takeSettings(name) {
      const { fields, prompt, opens, error } = await insist("settings_of", { name });
      if (error) return error;
      suggest(prompt);
      await fill({ ...fields, takes: "" });
      if (opens) openFile({ result: name });
    },
  };
}
