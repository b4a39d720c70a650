// What this browser tab keeps across a reload. A browser may refuse that inside another site's frame.

function recall(name) {
  try {
    return JSON.parse(sessionStorage.getItem(`cosmos-demo ${name}`));
  } catch {
    return null;
  }
}

function remember(name, value) {
  try {
    sessionStorage.setItem(`cosmos-demo ${name}`, JSON.stringify(value));
  } catch {}
}
