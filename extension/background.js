// Takes pages from the tabs, and passes on those that may be kept.

import { deliver } from "./delivery.js";
import { go, suggestions } from "./omnibox.js";
import * as queue from "./queue.js";
import { extension, loadSettings } from "./settings.js";
import { reasonToSkip } from "./skipping.js";

const RETRY_MINUTES = 0.5;
const TYPED_TRANSITIONS = ["form_submit", "generated", "keyword", "keyword_generated"];

const answerKey = (tabId) => `answer:${tabId}`;

/** The answer to a form tends to repeat what was typed, so it is remembered as one to skip. */
function noteNavigation({ frameId, tabId, url, transitionType }) {
  if (frameId === 0 && TYPED_TRANSITIONS.includes(transitionType)) {
    extension.storage.session.set({ [answerKey(tabId)]: url.split("#")[0] });
  }
}

async function isWanted(url, tab, settings) {
  if (!settings.node || settings.paused || tab.incognito || reasonToSkip(url, settings)) return false;
  const key = answerKey(tab.id);
  return (await extension.storage.session.get(key))[key] !== url;
}

async function receive({ type, url, html, visit }, { tab }) {
  const settings = await loadSettings();
  const wanted = await isWanted(url, tab, settings);
  if (wanted && type === "read") {
    const seen = new Date().toISOString();
    await queue.add({ url, html, visit, seen, contribute: settings.contribute });
    deliver();
  }
  return wanted;
}

async function showState() {
  const { node, paused, problem } = await loadSettings();
  await extension.action.setBadgeText({ text: paused ? "off" : !node || problem ? "!" : "" });
}

function start() {
  extension.alarms.create("deliver", { periodInMinutes: RETRY_MINUTES });
  showState();
  deliver();
}

extension.runtime.onMessage.addListener((message, sender, reply) => {
  receive(message, sender).then(reply, () => reply(false));
  return true;
});
extension.runtime.onStartup.addListener(start);
extension.runtime.onInstalled.addListener(({ reason }) => {
  start();
  if (reason === "install") extension.runtime.openOptionsPage();
});
extension.alarms.onAlarm.addListener(deliver);
extension.storage.local.onChanged.addListener((changes) => {
  showState();
  if (changes.token || changes.paused) deliver();
});
extension.webNavigation.onCommitted.addListener(noteNavigation);
extension.tabs.onRemoved.addListener((tabId) => extension.storage.session.remove(answerKey(tabId)));
extension.omnibox.setDefaultSuggestion({ description: "Search your mycel node" });
extension.omnibox.onInputChanged.addListener((text, suggest) => suggestions(text).then(suggest));
extension.omnibox.onInputEntered.addListener(go);
