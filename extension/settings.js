export const extension = globalThis.browser ?? chrome;

const DEFAULTS = {
  node: "", // its address, without a final slash
  token: "",
  paused: false,
  contribute: false,
  skipped: [
    "mail.google.com",
    "mail.proton.me",
    "mail.yahoo.com",
    "outlook.live.com",
    "outlook.office.com",
    "web.telegram.org",
    "web.whatsapp.com",
  ],
  problem: "", // why the node last took no page
};

export function loadSettings() {
  return extension.storage.local.get(DEFAULTS);
}

export function saveSettings(changes) {
  return extension.storage.local.set(changes);
}
