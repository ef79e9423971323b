"use strict";
// Follows a link that signs in once. It uses `call`, `say`, `attempt` and TICKET of script.js.
async function followSignInLink() {
  const code = /^#sign-in=(\w+)$/.exec(location.hash)?.[1];
  if (!code) return;
  history.replaceState(null, "", location.pathname + location.search);
  await attempt(async () => {
    const answer = await call("POST", "v1/session", null, code);
    if (answer.ok) {
      if (answer.ticket) localStorage.setItem(TICKET, answer.ticket);
      else localStorage.removeItem(TICKET);
      location.reload();
    } else if (!document.querySelector("[data-sign-out]")) {
      say(answer.status === 401 ? "That link was used already, or is too old. Get a new one with: q2sentry sign-in" : answer.error);
    }
  });
}

// A new account's token exists only in this answer.
document.addEventListener("answered", ({ target, detail }) => {
  if (target.id !== "new-account") return;
  const card = document.getElementById("new-token");
  for (const part of card.querySelectorAll("[data-shows]")) part.textContent = detail[part.dataset.shows];
  card.hidden = false;
  card.scrollIntoView({ block: "nearest" });
});

// A link that is pasted over the open page changes only the fragment, and loads nothing.
addEventListener("hashchange", followSignInLink);
followSignInLink();
