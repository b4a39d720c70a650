// Keeps a copy of what the server shows, from the changes that ui/feed.py sends.

const SECONDS_FOR_A_REPLY = 10;

// Gives undefined if the app cannot be reached. A request on a dead link can hang for minutes.
function replyOf(call) {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, SECONDS_FOR_A_REPLY * 1000);
    call.then(resolve, () => resolve()).finally(() => clearTimeout(timer));
  });
}

function applyChanges(parts, { whole, changes }) {
  if (whole) parts.clear();
  for (const [name, patches] of Object.entries(changes)) {
    const view = { ...parts.get(name) };
    for (const [key, [value, kept]] of Object.entries(patches)) {
      view[key] = kept ? view[key].slice(0, kept).concat(value) : value;
    }
    parts.set(name, view);
  }
}
