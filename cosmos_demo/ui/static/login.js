// With --auth: offer Sign out, and leave the page as soon as its login has ended.
{
  const CHECK_MILLISECONDS = 3000;
  const address = (path) => `${window.gradio_config.root.replace(/\/$/, "")}/${path}`;
  const resultsAreTheLogins = "perLogin" in document.currentScript.dataset;
  let firstLogin = null;

  // What was typed and not sent is not for the next login to read.
  const forgetDrafts = () => {
    try {
      if (resultsAreTheLogins) sessionStorage.clear();
    } catch {}
  };

  const checkLogin = async () => {
    // An app that does not answer may be restarting, and logins outlast that.
    const reply = await fetch(address("login"))
      .then((response) => response.json())
      .catch(() => null);
    if (reply?.login === undefined) return;
    firstLogin ??= reply.login;
    if (reply.login !== firstLogin) forgetDrafts();
    if (!reply.login) location.replace(address("?login=ended"));
    else if (reply.login !== firstLogin) location.reload();
  };

  const offerSignOut = (masthead) => {
    const form = Object.assign(document.createElement("form"), { className: "sign-out", method: "post" });
    form.action = address("logout");
    form.onsubmit = (event) => {
      const warning = "Sign out? The next login starts without your conversations and results.";
      if (resultsAreTheLogins && !confirm(warning)) event.preventDefault();
      else forgetDrafts();
    };
    form.append(Object.assign(document.createElement("button"), { className: "link", textContent: "Sign out" }));
    masthead.append(form);
  };

  new MutationObserver((_, observer) => {
    const masthead = document.querySelector("header.masthead");
    if (masthead) offerSignOut(masthead);
    if (masthead || document.querySelector(".kiosk")) observer.disconnect();
  }).observe(document.documentElement, { childList: true, subtree: true });
  if (new URLSearchParams(location.search).has("login")) history.replaceState(null, "", location.pathname);
  document.addEventListener("visibilitychange", checkLogin);
  setInterval(checkLogin, CHECK_MILLISECONDS);
  checkLogin();
}
