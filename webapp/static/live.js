// Keeps the parts marked `data-live` current, by fetching this page again.

const INTERVAL = 2000;

// Replacing a part would take away a selection, an open menu, or a button about to be pressed.
function isInUse(part) {
  const selection = getSelection();
  return (
    part.querySelector(":focus, [open], button:hover, a:hover") ||
    (!selection.isCollapsed && part.contains(selection.anchorNode))
  );
}

async function refresh() {
  const reply = await fetch(location.href);
  if (!reply.ok) return;
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (fresh && !fresh.isEqualNode(part) && !isInUse(part)) part.replaceWith(fresh);
  }
}

while (document.querySelector("[data-live]")) {
  await new Promise((resume) => setTimeout(resume, INTERVAL));
  if (!document.hidden) await refresh().catch(() => {}); // the node may be restarting
}
