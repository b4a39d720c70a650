// Drive in the Generate tab: the switch that shows it, and the banner that names its model.

// biome-ignore lint/correctness/noUnusedVariables: generate.js calls it.
function generateDrive({ kept, keep, call, insist, start, stop, isFree, form }) {
  const tab = part("generate-tab");
  const place = {};
  const sharper = part("sharper").firstChild;
  let asked = 0;
  // The form's model follows it here, unless another was picked in its stead.
  const which = () => ({ model: form.model(), driver: kept.driver?.insteadOf === form.model() && kept.driver.name });
  const drive = driveIn(part("drive"), {
    place,
    keep: () => keep({ place }),
    call: (name, message) => insist(name, { ...which(), ...message }),
    start: (action, message) => start(action, { ...which(), ...message }),
    stop,
    preset: () => props.presets[Number(sharper.checked && !sharper.parentNode.hidden)],
    useDriver,
    takesFiles: true,
  });

  function useDriver(offer) {
    keep({ driver: { name: offer.driver, insteadOf: form.model() } });
    enter();
  }

  async function describeModel() {
    const mine = asked;
    const reply = tab.dataset.activity === "drive" && (await call("describe_driver", which()));
    // The app escaped every text in it.
    if (reply && mine === asked) part("driver-card").innerHTML = reply.card;
  }

  async function enter() {
    const mine = ++asked;
    await form.settled();
    const driver = await insist("offer_driver", which());
    if (mine !== asked) return;
    // With no model that can be steered, the offers are beside the arrows.
    const [offer] = driver.canDrive ? driver.offers : [];
    sharper.parentNode.hidden = driver.miniature || !driver.canDrive;
    part("driver-offer").hidden = !offer;
    setText(part("driver-cost"), offer?.cost);
    setText(part("take-driver"), offer?.button);
    part("take-driver").onclick = ({ detail: clicks }) => clicks > 1 || (drive.isFree() && useDriver(offer));
    describeModel();
    await drive.enter(driver);
  }

  function show(activity) {
    const isNew = tab.dataset.activity !== activity;
    keep({ activity });
    tab.dataset.activity = activity;
    for (const button of part("activities").children) button.ariaPressed = button.name === activity;
    if (isNew && activity === "drive") return enter();
  }

  for (const button of part("activities").children) button.onclick = () => show(button.name);
  sharper.onchange = () => keep({ sharper: sharper.checked });

  return {
    describeModel,
    show,
    ended: drive.ended,
    showRun: drive.showRun,
    restore() {
      Object.assign(place, kept.place);
      sharper.checked = kept.sharper;
      part("activities").inert = false;
      return show(kept.activity ?? "create");
    },
    async startFrom(result) {
      if (!isFree()) return;
      await show("drive");
      drive.open({ result });
    },
  };
}
