// The address-bar keyword: `my`, a space, then a query.

import { ask } from "./node.js";
import { extension, loadSettings } from "./settings.js";

// Chromium reads a description as XML, and Firefox as text.
const IS_XML = extension.runtime.getURL("").startsWith("chrome-extension:");

function described(text) {
  return IS_XML ? text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`) : text;
}

export async function suggestions(text) {
  const settings = await loadSettings();
  if (!settings.node || !text.trim()) return [];
  const found = await ask(settings, `search?q=${encodeURIComponent(text)}`).catch(() => null);
  return (found?.results ?? []).map(({ url, title }) => ({
    content: url,
    description: described(`${title} – ${url}`),
  }));
}

export async function go(text, disposition) {
  const { node } = await loadSettings();
  if (!node) return extension.runtime.openOptionsPage();
  const url = /^https?:\/\/\S+$/.test(text) ? text : `${node}/?q=${encodeURIComponent(text)}`;
  if (disposition === "currentTab") return extension.tabs.update({ url });
  return extension.tabs.create({ url, active: disposition === "newForegroundTab" });
}
