"use strict";
const root = document.body.dataset.root;
// Unlike a cookie, this storage is closed to other ports and is never sent unasked.
const TICKET = `q2sentry ticket ${new URL(root, location).pathname}`;
const dialog = document.querySelector("dialog");
let afterSignIn = null;

function say(text) {
  const place = document.querySelector(dialog?.open ? "dialog [role=alert]" : "main [role=alert]");
  place.textContent = text;
}

async function call(method, path, body, token, headers = {}) {
  if (token) headers.Authorization = `Bearer ${token}`;
  const response = await fetch(root + path, { method, headers, body: body && JSON.stringify(body) });
  return { ok: response.ok, status: response.status, ...(await response.json()) };
}

async function refresh() {
  const response = await fetch(location.href, { headers: { Accept: "text/html" } });
  if (!response.ok && response.status !== 401) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  document.querySelector("main").replaceWith(page.querySelector("main"));
  showLocalTimes();
}

async function act(source, body) {
  const { method = "POST", path } = source.dataset;
  const ticket = localStorage.getItem(TICKET);
  const answer = ticket ? await call(method, path, body, ticket) : { status: 401 };
  if (answer.status === 401) {
    afterSignIn = () => act(source, body);
    dialog.showModal();
  } else if (answer.ok) {
    await refresh();
    say(source.dataset.done ?? "");
  } else {
    say(answer.error);
  }
}

async function signIn(form) {
  const { token, name } = Object.fromEntries(new FormData(form));
  const actor = { "X-Q2sentry-Actor": encodeURIComponent(`${name || "admin"} (browser)`) };
  const answer = await call("POST", "v1/session", null, encodeURI(token.trim()), actor);
  if (!answer.ok) return say("That is not this sidecar's token.");
  if (answer.ticket) localStorage.setItem(TICKET, answer.ticket);
  if (!dialog?.open) return location.reload();
  if (!answer.ticket) return say("That token can only read. Acting needs the admin token.");
  form.reset();
  dialog.close();
  await afterSignIn();
}

async function signOut() {
  localStorage.removeItem(TICKET);
  await call("DELETE", "v1/session");
  location.reload();
}

async function attempt(control, work) {
  control.disabled = true;
  try {
    await work();
  } catch {
    say("The sidecar does not answer, so this page may be out of date.");
  } finally {
    control.disabled = false;
  }
}

function showLocalTimes() {
  for (const time of document.querySelectorAll("time")) {
    time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  }
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-close]")) dialog.close();
  if (target.matches("[data-sign-out]")) attempt(target, signOut);
  if (target.matches("button[data-path]") && (!target.dataset.ask || confirm(target.dataset.ask))) {
    attempt(target, () => act(target, JSON.parse(target.dataset.body ?? "null")));
  }
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = event.target;
  const fields = Object.fromEntries(new FormData(form));
  attempt(form.querySelector("button"), () => (form.dataset.path ? act(form, fields) : signIn(form)));
});

if (document.querySelector("main[data-live]")) {
  setInterval(() => document.hidden || attempt({}, refresh), 3000);
}
showLocalTimes();
