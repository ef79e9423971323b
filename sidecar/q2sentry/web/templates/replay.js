// A replay's controls. templating.py puts the other replay_*.js before this, in one script.
const LEAD_IN = 2500;

function clock(ms, decimals) {
  const seconds = Math.floor(ms / 10 ** (3 - decimals)) / 10 ** decimals;
  return `${Math.floor(seconds / 60)}:${(seconds % 60).toFixed(decimals).padStart(3 + decimals, "0")}`;
}

class Replay {
  constructor(figure) {
    const find = (selector) => figure.querySelector(selector);
    this.figure = figure;
    this.clip = new Clip(JSON.parse(find("script[data-clip]").textContent));
    [this.picture, this.marks, this.strip] = [".picture", ".marks", ".strip"].map(find);
    [this.button, this.slider, this.time, this.happening] = ["[data-play]", "input", "output", ".happening"].map(find);
    [this.speed, this.view] = figure.querySelectorAll("select");
    this.slider.max = this.clip.length / TICK;
    this.maps = new Map();
    this.playing = false;
    this.listen();
    const chief = this.clip.moments.find(({ tick }) => tick === this.clip.footage.chief);
    this.seek(chief ? this.clip.positionOf(chief.ms) : 0);
    this.load();
  }

  async load() {
    for (const level of this.clip.footage.levels) this.maps.set(level, await mapNamed(level.mesh_key));
    this.layOut();
    new ResizeObserver(() => this.layOut()).observe(this.picture);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.layOut());
    this.figure.dataset.ready = "";
  }

  listen() {
    const { figure, clip } = this, on = (target, event, act) => target?.addEventListener(event, act);
    for (const target of [this.button, this.picture]) on(target, "click", () => this.play(!this.playing));
    on(this.view, "change", () => this.draw());
    on(this.slider, "input", () => this.stopAt(this.slider.valueAsNumber * TICK));
    on(this.strip, "click", ({ offsetX }) => {
      const [first, last] = stripSpan(clip, this.position);
      this.stopAt(first + ((last - first) * (offsetX - STRIP_LEFT)) / (this.strip.clientWidth - STRIP_LEFT));
    });
    on(this.marks, "click", ({ offsetX }) => {
      const off = ({ ms }) => Math.abs(alongTimeline(this.marks.clientWidth, clip, clip.positionOf(ms)) - offsetX);
      const [nearest] = clip.moments.filter((moment) => off(moment) < 24).sort((a, b) => off(a) - off(b));
      if (nearest) this.watch(nearest);
    });
    for (const button of figure.querySelectorAll("[data-step]")) on(button, "click", () => this.step(Number(button.dataset.step)));
    for (const button of figure.querySelectorAll("[data-tick]")) {
      on(button, "click", () => this.watch(clip.moments.find(({ tick }) => tick === Number(button.dataset.tick))));
    }
    on(figure, "keydown", (event) => this.press(event));
  }

  press(event) {
    const { key, target, shiftKey } = event, way = { ArrowLeft: -1, ArrowRight: 1, p: -1, n: 1 }[key];
    // A button takes Space as a click, and a list takes every key.
    if (event.ctrlKey || event.metaKey || event.altKey || target.matches(key === " " ? "select, button" : "select")) return;
    if (key === " ") this.play(!this.playing);
    else if (key === "n" || key === "p") this.watchNext(way);
    else if (way && shiftKey) this.stopAt(this.position + 1000 * way);
    else if (way) this.step(way);
    else return;
    event.preventDefault();
  }

  // Plays up to the moment, and stops there.
  watch(moment) {
    const { clip } = this, lead = LEAD_IN * Math.min(1, 2 * this.speed.value);
    this.watched = moment;
    this.seek(clip.positionOf(Math.max(moment.ms - lead, clip.sceneAt(moment.ms).start)));
    this.picture.focus({ preventScroll: true });
    this.picture.scrollIntoView({ block: "nearest" });
    this.play(true, clip.positionOf(moment.ms));
  }

  watchNext(way) {
    const { moments } = this.clip, from = this.playing && this.watched ? this.watched.ms : this.ms;
    const moment = way > 0 ? moments.find(({ ms }) => ms > from) : moments.findLast(({ ms }) => ms < from);
    if (moment) this.watch(moment);
  }

  step(way) {
    const { clip } = this, shown = lastBy(clip.frames, this.ms);
    // A scene's first frames come just before its start, and would lead nowhere.
    for (let frame = way > 0 ? shown + 1 : shown; frame in clip.frames; frame += way) {
      const position = clip.positionOf(clip.frames[frame]);
      if (way * (position - this.position) > 0) return this.stopAt(position);
    }
    this.play(false);
  }

  stopAt(position) {
    this.play(false);
    this.seek(position);
  }

  play(playing, end = this.clip.length) {
    cancelAnimationFrame(this.frame);
    this.playing = playing;
    this.button.textContent = playing ? "Pause" : "Play";
    if (!playing) return void (this.watched = null);
    if (this.position >= this.clip.length && end === this.clip.length) this.seek(0);
    let before;
    const advance = (now) => {
      const passed = Math.min(now - (before ?? now), 250);
      before = now;
      this.seek(Math.min(end, this.position + passed * this.speed.value));
      if (this.position < end) this.frame = requestAnimationFrame(advance);
      else this.play(false);
    };
    this.frame = requestAnimationFrame(advance);
  }

  seek(position) {
    this.position = clamp(position, 0, this.clip.length);
    this.ms = this.clip.timeAt(this.position);
    this.slider.value = Math.floor(this.position / TICK);
    this.slider.ariaValueText = this.time.value = clock(this.ms, 2);
    this.happening.textContent = this.caption();
    this.draw();
  }

  caption() {
    const { clip, ms } = this, said = [], moment = clip.momentAt(ms, 500, 1500);
    if (moment) said.push(`Now: ${moment.text}.`);
    const hits = clip.fireWithin(ms, 1500).filter((each) => each.hit && !each.attacker), last = hits.at(-1);
    const victims = hits.filter((each) => each.ms === last.ms).map(({ victim }) => clip.actors[victim]?.name ?? "somebody");
    if (last) said.push(`Hit ${[...new Set(victims)].join(" and ")}: ${last.weapon}.`);
    const { enemy, seen } = clip.enemyAt(ms), found = clip.sighting(clip.viewAt(ms), enemy);
    if (found) said.push(`The crosshair is ${found.error.toFixed(1)}° from ${clip.actors[enemy].name}${["", ", who is in sight", ", who is hidden"][seen]}.`);
    return said.join(" ");
  }

  layOut() {
    const pen = penOf(this.marks);
    if (pen) drawMarks(pen, this.clip);
    this.draw();
  }

  draw() {
    const { clip, ms } = this, level = clip.levelAt(ms), pen = this.maps.has(level) && penOf(this.picture);
    if (!pen) return;
    const map = this.maps.get(level) ?? (this.ground ??= groundOf(clip));
    if (this.view.selectedOptions[0].dataset.zoom && !World.shared()) {
      for (const option of this.view.querySelectorAll("[data-zoom]")) option.remove();
      this.figure.querySelector(".no-webgl").hidden = false;
    }
    const { zoom, across } = this.view.selectedOptions[0].dataset;
    if (zoom) drawEyes(pen, clip, ms, map, Number(zoom));
    else drawAbove(pen, clip, ms, map, Number(across));
    if (this.strip) drawStrip(penOf(this.strip), clip, this.position);
  }
}

// A report may hold hundreds, so each is unpacked when it first comes near the screen.
const started = new WeakSet();
function start(figure) {
  if (!started.has(figure)) new Replay(figure);
  started.add(figure);
}
const watcher = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) start(target);
}, { rootMargin: "100%" });
const watchAll = () => document.querySelectorAll(".replay:not([data-ready])").forEach((figure) => watcher.observe(figure));
for (const event of ["focusin", "pointerdown"]) {
  document.addEventListener(event, ({ target }) => target.closest?.(".replay") && start(target.closest(".replay")));
}
// An open page may be given new evidence.
new MutationObserver((changes) => {
  if (changes.some(({ addedNodes }) => [...addedNodes].some((node) => node.nodeType === Node.ELEMENT_NODE))) watchAll();
}).observe(document.body, { childList: true, subtree: true });
watchAll();
