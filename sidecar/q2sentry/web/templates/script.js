"use strict";
// A proxy may serve the front page as /sentry, where every relative link would miss.
if ("front" in document.body.dataset && !location.pathname.endsWith("/")) {
  location.replace(`${location.origin}${location.pathname}/${location.search}`);
}
const root = document.body.dataset.root;
// Unlike a cookie, this storage is closed to other ports and is never sent unasked.
const TICKET = `q2sentry ticket ${new URL(root, location).pathname}`;
const REFRESH_MS = 3000, REFRESH_PATIENCE_MS = 6000, ACTION_PATIENCE_MS = 30000, SLOW_PATIENCE_MS = 3600000;
// After an action the page shifts, and the second half of a double tap would hit another button.
const SETTLE_MS = 600;
const dialog = document.querySelector("dialog");
const main = document.querySelector("main");
let afterSignIn = null;
let freshAt = new Date();
let refreshes = 0;

function say(text) {
  (dialog?.open ? dialog.querySelector("[role=alert]") : document.getElementById("message")).textContent = text;
}

async function call(method, path, body, token, headers = {}, patience = ACTION_PATIENCE_MS) {
  if (token) headers.Authorization = `Bearer ${token}`;
  const signal = AbortSignal.timeout(patience);
  const sent = body instanceof File ? body : body && JSON.stringify(body);
  const response = await fetch(root + path, { method, headers, signal, body: sent });
  const isFile = response.ok && !response.headers.get("Content-Type").includes("json");
  return { ...(isFile ? { file: await response.blob() } : await response.json()), ok: response.ok, status: response.status };
}

// What a node is, so that a button is never turned into one that does something else.
function identity(node) {
  return [node.nodeName, node.id, node.dataset?.path, node.dataset?.body, node.getAttribute?.("href")].join();
}

// Changes only what differs, which leaves focus, typed text, open folds and a replay alone.
function update(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  if (old.hasAttribute("data-keep")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open" || name === "aria-busy") continue;
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    else if (old.getAttribute(name) !== fresh.getAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
  }
  const spare = new Map();
  for (const node of old.childNodes) spare.set(identity(node), [...(spare.get(identity(node)) ?? []), node]);
  const children = [...fresh.childNodes].map((node) => {
    const twin = spare.get(identity(node))?.shift();
    if (twin) update(twin, node);
    return twin ?? node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  // Moving a node would drop its focus, so the others move around the one that has it.
  const held = children.findIndex((node) => node.contains(document.activeElement));
  for (let at = held - 1; at >= 0; at--) {
    if (children[at].nextSibling !== children[at + 1]) children[at + 1].before(children[at]);
  }
  for (let at = held + 1; at < children.length; at++) {
    const there = at ? children[at - 1].nextSibling : old.firstChild;
    if (there !== children[at]) old.insertBefore(children[at], there);
  }
}

function markStale(why) {
  const banner = document.getElementById("stale");
  banner.hidden = !why;
  banner.textContent = why ? `This page is stale: ${why}. It shows how things stood at ${freshAt.toLocaleTimeString()}.` : "";
  document.body.classList.toggle("stale", Boolean(why));
  if (why) for (const badge of document.querySelectorAll(".badge.live")) badge.textContent = "unknown";
}

async function refresh() {
  const number = ++refreshes;
  try {
    const headers = { Accept: "text/html", "X-Q2sentry-Refresh": "1" };
    const response = await fetch(location.href, { headers, signal: AbortSignal.timeout(REFRESH_PATIENCE_MS) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (number !== refreshes) return;
    if (response.status === 401) return location.reload();
    if (response.status === 404) return markStale("the sidecar no longer knows of this");
    if (!response.ok) throw new Error(response.statusText);
    showLocalTimes(page);
    update(main, page.querySelector("main"));
    update(document.getElementById("nav"), page.getElementById("nav"));
    freshAt = new Date();
    markStale(null);
  } catch {
    if (number === refreshes) markStale("the sidecar does not answer");
  }
}

async function keepFresh() {
  if (!document.hidden) await refresh();
  setTimeout(keepFresh, REFRESH_MS);
}

async function act(source, body, confirmed = false) {
  const { method = "POST", saveAs } = source.dataset;
  let path = source.dataset.path;
  if ("query" in source.dataset) {
    path += `?${new URLSearchParams([...new FormData(source)].map(([key, value]) => [key, value.name ?? value]))}`;
  }
  const patience = "slow" in source.dataset ? SLOW_PATIENCE_MS : ACTION_PATIENCE_MS;
  if ("slow" in source.dataset) say("Working. This can take some minutes.");
  if (confirmed && body instanceof File) path += "?confirm=true";
  else if (confirmed) body = { ...body, confirm: true };
  const ticket = localStorage.getItem(TICKET);
  const answer = ticket ? await call(method, path, body, ticket, {}, patience) : { status: 401 };
  if (answer.status === 401) {
    afterSignIn = () => act(source, body);
    return dialog.showModal();
  }
  const [question, wantsConfirmation] = (answer.error ?? "").split(" If you mean that, confirm it");
  if (answer.status === 409 && wantsConfirmation !== undefined && !confirmed) {
    if (confirm(`${question} Do you mean that?`)) return act(source, body, true);
    answer.error = "Nothing was changed.";
  }
  if (answer.ok && saveAs) {
    const download = answer.file.type === "application/zip" ? saveAs.replace(/\.\w+$/, ".zip") : saveAs;
    Object.assign(document.createElement("a"), { href: URL.createObjectURL(answer.file), download }).click();
  }
  if (answer.ok && source.dataset.then) {
    const made = answer.cases ?? [answer];
    return location.assign(root + (made.length > 1 ? "cases" : source.dataset.then + made[0].id));
  }
  const doneAsAsked = source.dataset.done;
  await refresh();
  if (answer.ok) source.reset?.();
  if (answer.ok) source.dispatchEvent(new CustomEvent("answered", { detail: answer, bubbles: true }));
  // A saved file is described as of now, and any other action as it was when it was asked for.
  const done = (saveAs ? source.dataset.done : doneAsAsked) ?? "";
  say(answer.ok ? outcome(done, answer) : answer.error.replace(/ \([^()]* on the command line\)/, ""));
}

function outcome(done, { added, unchanged, skipped, kicked = [], still_playing = [], still_banned = [], kept = [] }) {
  const listed = (label, items, separator = ", ") => (items.length ? ` ${label} ${items.slice(0, 5).join(separator)}.` : "");
  const names = (players) => players.map(({ name }) => name);
  if (skipped) done = `Added ${added}, and left ${unchanged} as they were.${listed(`Left out ${skipped.length}:`, skipped, "; ")}`;
  const covered = listed("The address is still banned, by the ban on", still_banned.map(({ address, name }) => address ?? (name || "a network")));
  return done + listed("Kicked:", names(kicked)) + listed("Still playing:", names(still_playing)) + covered + listed("Kept:", kept, "; ");
}

function fieldsOf(form) {
  const data = new FormData(form), fields = Object.fromEntries(data);
  for (const box of form.querySelectorAll("[data-flag]")) fields[box.name] = box.checked;
  if (!("minutes" in fields)) return fields.file ?? { ...JSON.parse(form.dataset.body ?? "{}"), ...fields };
  // What the admin left alone is not sent, so that it cannot undo another admin's newer change.
  const { target, minutes, reason } = fields;
  return {
    target,
    remove: data.getAll("remove"),
    ...(minutes === "keep" ? { keep_end: true } : { minutes: minutes ? Number(minutes) : null }),
    ...(reason === form.elements.reason.defaultValue ? {} : { reason }),
  };
}

async function signIn(form) {
  const { token, name } = Object.fromEntries(new FormData(form));
  const actor = name ? { "X-Q2sentry-Actor": encodeURIComponent(`${name} (browser)`) } : {};
  const answer = await call("POST", "v1/session", null, encodeURI(token.trim()), actor);
  if (!answer.ok) return say(answer.status === 401 ? "That is not this sidecar's token." : answer.error);
  if (answer.ticket) localStorage.setItem(TICKET, answer.ticket);
  else localStorage.removeItem(TICKET);
  if (!dialog?.open) return location.reload();
  if (!answer.ticket) return say("That token can only read. Acting needs a moderator's or an admin's.");
  form.reset();
  say("");
  dialog.close();
  await afterSignIn();
}

async function signOut() {
  const answer = await call("DELETE", "v1/session");
  if (!answer.ok && answer.status !== 401) return say(answer.error);
  localStorage.removeItem(TICKET);
  location.reload();
}

// One action at a time.
async function attempt(work) {
  main.ariaBusy = "true";
  say("");
  try {
    await work();
  } catch {
    say("The sidecar does not answer, so this may not have been done.");
  }
  setTimeout(() => main.removeAttribute("aria-busy"), dialog?.open ? 0 : SETTLE_MS);
}

function showLocalTimes(page) {
  for (const time of page.querySelectorAll("time")) {
    time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  }
}

document.addEventListener("click", ({ target, detail }) => {
  if (target.matches("[data-close]")) dialog.close();
  if (target.matches("#message")) say("");
  if (target.matches("[data-sign-out]")) attempt(signOut);
  if (main.ariaBusy || detail > 1 || !target.matches("button[data-path]")) return;
  if (!target.dataset.ask || confirm(target.dataset.ask)) {
    attempt(() => act(target, JSON.parse(target.dataset.body ?? "null")));
  }
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = event.target;
  if (form.method === "get") location.search = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  else if (!main.ariaBusy) attempt(() => (form.dataset.path ? act(form, fieldsOf(form)) : signIn(form)));
});

if ("live" in main.dataset) {
  // A ticket that has outlived its cookie could act, with no button to sign out.
  if (!document.querySelector("[data-sign-out]")) localStorage.removeItem(TICKET);
  setTimeout(keepFresh, REFRESH_MS);
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
}
showLocalTimes(document);
