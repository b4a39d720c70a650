// After a reload or Back, the page returns to the tab that was open.

window.reopenLastTab = () => {
  const tabs = [...document.querySelectorAll("button[role=tab]")];
  tabs.find((tab) => tab.dataset.tabId === recall("tab"))?.click();
};

// The arrow keys change tabs too, and without a click, so this looks as the page goes away.
for (const type of ["pagehide", "visibilitychange"]) {
  window.addEventListener(type, () => {
    const open = document.querySelector("button[role=tab][aria-selected=true]");
    if (open) remember("tab", open.dataset.tabId);
  });
}
