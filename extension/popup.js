import { deliver } from "./delivery.js";
import * as queue from "./queue.js";
import { extension, loadSettings, saveSettings } from "./settings.js";
import { parsePlace, reasonToSkip } from "./skipping.js";

const element = (id) => document.getElementById(id);
const [tab] = await extension.tabs.query({ active: true, currentWindow: true });
const url = tab?.url?.split("#")[0] ?? "";

function state(settings) {
  if (!settings.node) return "Not paired with a node yet. Open the settings.";
  if (settings.paused) return "Paused. Nothing is sent.";
  return settings.problem || reasonToSkip(url, settings) || "Pages that you read go to your node.";
}

async function show() {
  const settings = await loadSettings();
  const waiting = await queue.size();
  element("state").textContent = state(settings);
  element("waiting").textContent = waiting ? `Pages waiting to be sent: ${waiting}` : "";
  element("pause").textContent = settings.paused ? "Resume" : "Pause";
  element("pause").disabled = !settings.node;
  for (const id of ["skip", "forget", "crawl"]) {
    element(id).disabled = !settings.node || !url.startsWith("http");
  }
}

/** The token may not erase or crawl, so the signed-in owner confirms on the node's own page. */
async function confirmOnNode(action) {
  const { node } = await loadSettings();
  const question = `${node}/console/extension/${action}?url=${encodeURIComponent(url)}`;
  await extension.tabs.create({ url: question });
}

element("pause").onclick = async () => saveSettings({ paused: !(await loadSettings()).paused });
element("skip").onclick = async () => {
  const { skipped } = await loadSettings();
  await saveSettings({ skipped: [...new Set([...skipped, parsePlace(new URL(url).host)])] });
};
element("forget").onclick = async () => {
  await queue.removeUrl(url);
  await confirmOnNode("forget");
};
element("crawl").onclick = () => confirmOnNode("crawl");
element("options").onclick = () => extension.runtime.openOptionsPage();
extension.storage.local.onChanged.addListener(show);

await show();
await deliver();
await show();
