import { ask } from "./node.js";
import * as queue from "./queue.js";
import { loadSettings, saveSettings } from "./settings.js";
import { parsePlace } from "./skipping.js";

const PAIRING_CODE = /^(https?:\/\/[^\s#?]+?)\/?#(\w+)$/;

const element = (id) => document.getElementById(id);

function showPairing(node) {
  element("paired").textContent = node ? `Paired with ${node}.` : "Not paired. Nothing is sent.";
  element("unpair").hidden = !node;
}

async function pair(code) {
  const [, node, token] = PAIRING_CODE.exec(code.trim()) ?? [];
  if (!node) throw new Error("That is not a pairing code. Copy it from Console → Extension.");
  await ask({ node, token }, "search?q=");
  await saveSettings({ node, token, problem: "" });
  element("code").value = "";
  showPairing(node);
}

element("pairing").onsubmit = (event) => {
  event.preventDefault();
  pair(element("code").value).catch((error) => (element("paired").textContent = error.message));
};

element("unpair").onclick = async () => {
  await saveSettings({ node: "", token: "", problem: "" });
  await queue.clear();
  showPairing("");
};

element("skipping").onsubmit = async (event) => {
  event.preventDefault();
  const lines = element("skipped").value.split(/[\n,;]/).filter((line) => line.trim());
  const wrong = lines.find((line) => !parsePlace(line));
  if (wrong) {
    element("saved").textContent = `Not saved: “${wrong.trim()}” is not a site like example.org.`;
    return;
  }
  const skipped = [...new Set(lines.map(parsePlace))];
  await saveSettings({ skipped });
  element("skipped").value = skipped.join("\n");
  element("saved").textContent = "Saved.";
};

element("contribute").onchange = (event) => saveSettings({ contribute: event.target.checked });

const settings = await loadSettings();
element("skipped").value = settings.skipped.join("\n");
element("contribute").checked = settings.contribute;
showPairing(settings.node);
