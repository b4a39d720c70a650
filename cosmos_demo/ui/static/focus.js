// When the control under a keyboard's focus goes away, as Ask does for Stop, focus what replaces it.
{
  let lineage = [];
  let byKeyboard = false;
  let timer = null;
  let checksLost = 0;
  const isShown = (node) => node.isConnected && node.getClientRects().length > 0 && !node.closest("[inert]");
  const PREFERRED = ["button.stop, button.primary", "button:enabled, summary, textarea"];

  function refocus() {
    const active = document.activeElement;
    const isLost = !isShown(lineage[0]) && (active === document.body || !isShown(active));
    checksLost = isLost ? checksLost + 1 : 0;
    // Not at the first check, when the replacement may not be there yet.
    if (checksLost < 2) return;
    for (const around of lineage.filter(isShown)) {
      const next = PREFERRED.flatMap((kind) => [...around.querySelectorAll(kind)]).find(isShown);
      if (next) return next.focus({ preventScroll: true });
    }
  }

  // No event tells of a hidden control, so this polls. Text boxes stay where they are.
  function watchFocus() {
    const wanted = byKeyboard && lineage.length > 0 && !lineage[0].matches("textarea");
    if (wanted === (timer !== null)) return;
    clearInterval(timer);
    timer = wanted ? setInterval(refocus, 200) : null;
  }

  function noteInput({ type }) {
    byKeyboard = type === "keydown";
    watchFocus();
  }

  for (const type of ["keydown", "pointerdown"]) document.addEventListener(type, noteInput, true);
  document.addEventListener("focusin", (event) => {
    lineage = event.composedPath().filter((node) => node.closest);
    watchFocus();
  });
}
