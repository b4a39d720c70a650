// Drive on the kiosk's screen. Its moves are the visitor's choices, like any other.

let driveRun = null;
const driving = driveIn(part("drive"), {
  place: {},
  keep() {},
  preset: () => "draft",
  async call(name, message) {
    const { visitor } = wish;
    for (;;) {
      const reply = await server.kiosk_drive({ call: name, visitor, ...message }).catch(() => null);
      if (visitor !== wish.visitor) return new Promise(() => {});
      if (reply) return reply;
      await pause(1000);
    }
  },
  start(action, message) {
    driveRun = { action, move: message.move };
    choose("", "", { action, ...message });
  },
  stop() {
    choose("", "", null, { stopped: true });
  },
});

// The choice that comes next ends any move.
function leaveDrive() {
  driveRun = null;
  driving.showRun(null);
}

// biome-ignore lint/correctness/noUnusedVariables: kiosk.js calls it.
async function followDrive(update) {
  const run = driveRun;
  if (!run || run.hasEnded) return;
  if (update.busy) return driving.showRun(run, update);
  run.hasEnded = true;
  await driving.ended(update);
  if (driveRun === run) leaveDrive();
}
