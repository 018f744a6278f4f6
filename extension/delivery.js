// Empties the queue into the node, oldest page first.

import { ask } from "./node.js";
import * as queue from "./queue.js";
import { loadSettings, saveSettings } from "./settings.js";
import { reasonToSkip } from "./skipping.js";

const NEVER_TAKEN = [413, 422];
const MOST_FAILURES = 3; // so that a page which breaks the node does not hold up the rest

export function deliver() {
  return navigator.locks.request("delivery", async () => {
    for (let page; (page = await queue.oldest()); ) {
      const settings = await loadSettings();
      if (!settings.node || settings.paused) return;
      const problem = reasonToSkip(page.url, settings) ? "" : await send(page, settings);
      if (problem !== settings.problem) await saveSettings({ problem });
      if (problem) return;
      await queue.remove(page.id);
    }
  });
}

/** Returns why the page must wait, or "" if it is done with. */
async function send(page, settings) {
  const { url, html, seen, visit, failures = 0 } = page;
  try {
    // Consent must hold both when the page was read and now.
    const contribute = page.contribute && settings.contribute;
    await ask(settings, "pages", { url, html, seen, visit, contribute });
    return "";
  } catch (error) {
    if (NEVER_TAKEN.includes(error.status) || failures >= MOST_FAILURES) return "";
    if (error.status === 500) await queue.put({ ...page, failures: failures + 1 });
    return error.message;
  }
}
