"use strict";
// Plays what engine/replay.py cut. Time is in ticks, and the slider runs over the scenes end to end.
{
  const TICKS_PER_SECOND = 10;
  const ALIVE = 1, DEAD = 2;
  const LEAD_IN = 25, TRAIL = 20, HIT_SHOWN = 6, SHOT_SHOWN = 2;

  const sums = (steps) => { let sum = 0; return steps.map((step) => (sum += step)); };
  const clock = (tick) => {
    const seconds = Math.floor(tick) / TICKS_PER_SECOND;
    return `${Math.floor(seconds / 60)}:${(seconds % 60).toFixed(1).padStart(4, "0")}`;
  };

  class Actor {
    constructor({ name, steps }) {
      this.name = name.trim() ? name : "(no name)";
      [this.ticks, this.x, this.y, this.yaw, this.kind] = steps.map(sums);
    }

    // Where they are, or null. `guessed` is true between poses that lie far apart.
    at(tick) {
      let a = -1, b = this.ticks.length;
      while (b - a > 1) {
        const middle = (a + b) >> 1;
        if (this.ticks[middle] <= tick) a = middle; else b = middle;
      }
      if (a < 0) return null;
      const since = tick - this.ticks[a], gap = this.ticks[b] - this.ticks[a];
      const goesOn = gap <= 2 * TICKS_PER_SECOND;
      if (!goesOn && since > TICKS_PER_SECOND) return null;
      const dx = this.x[b] - this.x[a], dy = this.y[b] - this.y[a];
      const walked = goesOn && this.kind[a] === this.kind[b] && Math.hypot(dx, dy) < 120 + 60 * gap;
      const between = (from, change) => (walked ? from + (change * since) / gap : from);
      const turn = ((this.yaw[b] - this.yaw[a] + 540) % 360) - 180;
      return {
        x: between(this.x[a], dx),
        y: between(this.y[a], dy),
        yaw: (between(this.yaw[a], turn) * Math.PI) / 180,
        kind: this.kind[a],
        guessed: since > 0 && gap > 3,
      };
    }
  }

  class Replay {
    constructor(figure) {
      const find = (selector) => figure.querySelector(selector);
      this.footage = JSON.parse(find("script").textContent);
      this.actors = this.footage.actors.map((each) => new Actor(each));
      this.floor = this.footage.floor.map(sums);
      this.ticks = this.footage.scenes.flatMap(([first, last]) => Array.from({ length: last - first + 1 }, (_, n) => first + n));
      [this.canvas, this.button, this.slider, this.time, this.happening] = ["canvas", "[data-play]", "input", "output", ".happening"].map(find);
      [this.speed, this.view] = figure.querySelectorAll("select");
      this.slider.max = this.ticks.length - 1;
      this.position = 0;
      this.playing = false;
      this.centre = { x: this.actors[0].x[0], y: this.actors[0].y[0] };

      this.button.addEventListener("click", () => this.play(!this.playing));
      this.canvas.addEventListener("click", () => this.play(!this.playing));
      this.view.addEventListener("change", () => this.draw());
      this.slider.addEventListener("input", () => {
        this.play(false);
        this.seek(this.slider.valueAsNumber);
      });
      for (const button of figure.querySelectorAll("[data-tick]")) {
        button.addEventListener("click", () => this.watch(Number(button.dataset.tick)));
      }
      new ResizeObserver(() => this.draw()).observe(this.canvas);
      this.seek(0);
    }

    watch(moment) {
      this.seek(this.ticks.findIndex((tick) => tick >= moment - LEAD_IN));
      this.canvas.scrollIntoView({ block: "nearest" });
      this.play(true);
    }

    play(playing) {
      cancelAnimationFrame(this.frame);
      this.playing = playing;
      this.button.textContent = playing ? "Pause" : "Play";
      if (!playing) return;
      const end = this.ticks.length - 1;
      if (this.position >= end) this.seek(0);
      let before;
      const step = (now) => {
        const seconds = Math.min(now - (before ?? now), 250) / 1000;
        before = now;
        this.seek(Math.min(end, this.position + seconds * TICKS_PER_SECOND * this.speed.value));
        if (this.position < end) this.frame = requestAnimationFrame(step);
        else this.play(false);
      };
      this.frame = requestAnimationFrame(step);
    }

    seek(position) {
      this.position = position;
      this.tick = this.ticks[Math.floor(position)] + (position % 1);
      this.slider.value = Math.floor(position);
      this.time.value = clock(this.tick);
      this.slider.ariaValueText = this.time.value;
      this.happening.textContent = this.caption();
      this.draw();
    }

    fireWithin(ticks) {
      return this.footage.fire.filter(([tick]) => tick <= this.tick && this.tick < tick + ticks);
    }

    caption() {
      const said = this.footage.moments
        .filter(({ tick, kept }) => kept && tick - 5 <= this.tick && this.tick < tick + 15)
        .map(({ text }) => `Now: ${text}.`)
        .slice(-1);
      const [, , weapon, , victim] = this.fireWithin(15).findLast(([, attacker, , hit]) => hit && !attacker) ?? [];
      if (weapon !== undefined) said.push(`Hit ${this.actors[victim]?.name ?? "somebody"}: ${weapon}.`);
      if (this.tick < this.footage.whole_from) said.push("Here only a position a second was kept, and the instants around hits.");
      return said.join(" ");
    }

    // The middle of the picture and the world units across it.
    frameOn(suspect, aspect) {
      this.centre = suspect ?? this.centre;
      const [xs, ys] = this.floor, cell = this.footage.floor_cell;
      if (Number(this.view.value) || !xs.length || this.tick < this.footage.level_from) {
        return { ...this.centre, across: (Number(this.view.value) || 2800) * Math.max(1, aspect) };
      }
      const [left, right, bottom, top] = [xs, ys].flatMap((axis) => [Math.min(...axis) - 2, Math.max(...axis) + 3]);
      const across = cell * Math.max(right - left, (top - bottom) * aspect);
      return { x: (cell * (left + right)) / 2, y: (cell * (bottom + top)) / 2, across };
    }

    draw() {
      const { canvas, tick } = this, width = canvas.clientWidth, height = canvas.clientHeight;
      if (!width) return;
      canvas.width = width * devicePixelRatio;
      canvas.height = height * devicePixelRatio;
      const pen = canvas.getContext("2d"), style = getComputedStyle(canvas);
      pen.scale(devicePixelRatio, devicePixelRatio);
      const colour = (name) => style.getPropertyValue(`--${name}`);
      const colourOf = (actor) => colour(actor ? "human" : "bot");
      const poses = this.actors.map((actor) => actor.at(tick));
      const frame = this.frameOn(poses[0], width / height), scale = width / frame.across;
      const place = ({ x, y }) => [width / 2 + (x - frame.x) * scale, height / 2 - (y - frame.y) * scale];
      const ahead = ({ x, y, yaw }, units) => ({ x: x + units * Math.cos(yaw), y: y + units * Math.sin(yaw) });
      const paint = (how, tone, alpha, lineWidth, trace) => {
        Object.assign(pen, { fillStyle: tone, strokeStyle: tone, globalAlpha: alpha, lineWidth });
        pen.beginPath();
        trace();
        pen[how]();
      };
      const line = (from, to) => { pen.moveTo(...place(from)); pen.lineTo(...place(to)); };
      const circle = (pose, radius) => pen.arc(...place(pose), radius, 0, 2 * Math.PI);

      const cell = this.footage.floor_cell, [xs, ys] = this.floor;
      if (tick >= this.footage.level_from) {
        paint("fill", colour("line"), 1, 0, () => xs.forEach((x, n) => {
          pen.rect(...place({ x: x * cell, y: (ys[n] + 1) * cell }), cell * scale, cell * scale);
        }));
      }
      paint("stroke", colourOf(0), 0.5, 1.5, () => {
        for (let back = 0; back < TRAIL; back++) {
          const [to, from] = [back, back + 1].map((ago) => this.actors[0].at(tick - ago));
          if (to && from && Math.hypot(to.x - from.x, to.y - from.y) < 180) line(from, to);
        }
      });
      for (const [when, attacker, , hit, victim, distance] of this.fireWithin(HIT_SHOWN)) {
        const from = this.actors[attacker].at(when), left = 1 - (tick - when) / (hit ? HIT_SHOWN : SHOT_SHOWN);
        if (!from || left <= 0) continue;
        const to = this.actors[victim]?.at(when) ?? ahead(from, distance || 400);
        paint("stroke", hit ? colourOf(attacker) : colour("ink"), left, hit ? 4 : 1, () => line(from, to));
        if (hit) paint("stroke", colourOf(attacker), left, 3, () => circle(to, 13));
      }
      pen.font = "12px system-ui, sans-serif";
      pen.textAlign = "center";
      for (let actor = poses.length - 1; actor >= 0; actor--) {
        const pose = poses[actor], tone = colourOf(actor);
        if (!pose) continue;
        const [x, y] = place(pose);
        if (pose.kind === ALIVE) {
          paint("fill", tone, pose.guessed ? 0.1 : 0.25, 0, () => {
            pen.moveTo(x, y);
            pen.arc(x, y, actor ? 26 : 44, -pose.yaw - 0.6, -pose.yaw + 0.6);
          });
          pen.setLineDash([3, 4]);
          if (!actor && !pose.guessed) paint("stroke", tone, 0.8, 1, () => line(pose, ahead(pose, 3000)));
          pen.setLineDash([]);
        }
        paint(pose.kind === DEAD ? "stroke" : "fill", tone, 1, 1.5, () => circle(pose, actor ? 5 : 7));
        pen.fillStyle = colour("ink");
        pen.fillText(this.actors[actor].name.slice(0, 20) + (pose.kind === DEAD ? " (dead)" : ""), x, y + 21);
      }
    }
  }

  // A report may hold hundreds, so each is unpacked when it first comes near the screen.
  const watcher = new IntersectionObserver((entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) start(target);
  }, { rootMargin: "100%" });
  const started = new WeakSet();
  const start = (figure) => {
    if (!started.has(figure)) new Replay(figure);
    started.add(figure);
  };
  for (const figure of document.querySelectorAll(".replay")) {
    watcher.observe(figure);
    for (const event of ["focusin", "pointerdown"]) figure.addEventListener(event, () => start(figure));
  }
}
