// Asks peers once the local results are on the screen, unless this browser chose to stay local.

const STAY_LOCAL = "mycel.stay-local";
const VERDICT_DELAYS = [1000, 2000, 5000];

const choice = document.querySelector("[data-ask-peers]");
const panel = document.querySelector(".peers");
const answers = panel?.querySelector("[aria-live]");

function say(text) {
  answers.replaceChildren(Object.assign(document.createElement("p"), { className: "quiet", textContent: text }));
}

async function ask() {
  say("Asking…");
  const reply = await fetch(panel.dataset.source + location.search).catch(() => null);
  const markup = reply?.ok && (await reply.text());
  if (!choice.checked) return;
  if (!markup) return say("Peers could not be asked just now.");
  answers.innerHTML = markup; // rendered, and escaped, by our own templates
  await followVerdicts();
}

// Proofs are fetched after the search. Only the label changes, so nothing moves under the pointer.
async function followVerdicts() {
  for (const delay of VERDICT_DELAYS) {
    await new Promise((resume) => setTimeout(resume, delay));
    const labels = [...document.querySelectorAll(".verdict.unchecked")];
    if (!labels.length) return;
    const claims = new URLSearchParams(labels.map((label) => ["claim", label.dataset.claim]));
    const reply = await fetch(`${document.querySelector("[data-verdicts]").dataset.verdicts}?${claims}`);
    if (!reply.ok) return;
    const verdicts = await reply.json();
    for (const label of labels) {
      const { verdict, text } = verdicts[label.dataset.claim];
      Object.assign(label, { className: `verdict ${verdict}`, textContent: text });
    }
  }
}

if (choice) {
  choice.checked &&= !localStorage.getItem(STAY_LOCAL);
  choice.parentElement.hidden = false;
  choice.addEventListener("change", () => {
    localStorage.setItem(STAY_LOCAL, choice.checked ? "" : "yes");
    if (panel) choice.checked ? ask() : answers.replaceChildren();
  });
  if (panel && choice.checked) ask();
} else {
  followVerdicts();
}
