// Reads what evidence/clips.py cut. Times are milliseconds of the game, and angles are degrees.
const TICK = 100;
const ALIVE = 1, DEAD = 2;
const UNKNOWN = 0, VISIBLE = 1, HIDDEN = 2;
const FEET = -24, HALF_WIDTH = 16, LONGEST_STEP = 180;
// Views that lie closer together are the client's own frames, and nothing is made up between them.
const LONGEST_FRAME = 40;
const RADIANS = Math.PI / 180;

const sums = (steps) => { let sum = 0; return Array.from(steps, (step) => (sum += step)); };
const wrapped = (degrees) => ((((degrees + 180) % 360) + 360) % 360) - 180;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const minus = (a, b) => a.map((each, axis) => each - b[axis]);
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];

// The place of the last of these rising values that is no greater, or -1.
function lastBy(values, value) {
  let low = -1, high = values.length;
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (values[middle] <= value) low = middle; else high = middle;
  }
  return low;
}

// Ahead, right and up. A positive pitch looks down.
function axes({ yaw, pitch }) {
  const [cy, sy, cp, sp] = [yaw, pitch].flatMap((angle) => [Math.cos(angle * RADIANS), Math.sin(angle * RADIANS)]);
  return [[cy * cp, sy * cp, -sp], [sy, -cy, 0], [cy * sp, sy * sp, cp]];
}

function bearing(from, to) {
  const [x, y, z] = minus(to, from);
  return { yaw: Math.atan2(y, x) / RADIANS, pitch: -Math.atan2(z, Math.hypot(x, y)) / RADIANS, distance: Math.hypot(x, y, z) };
}

const angleBetween = (a, b) => Math.acos(clamp(dot(axes(a)[0], axes(b)[0]), -1, 1)) / RADIANS;

class Actor {
  constructor({ name, steps }) {
    this.name = name.trim() || "(no name)";
    [this.ticks, this.x, this.y, this.yaw, this.kind, this.z, this.top, this.team] = steps.map(sums);
  }

  // Their pose, or null. `guessed` is true between poses that lie far apart.
  at(ms) {
    const tick = ms / TICK, a = Math.max(lastBy(this.ticks, tick), 0), b = a + 1;
    const since = tick - this.ticks[a], gap = this.ticks[b] - this.ticks[a];
    const goesOn = gap <= 20;
    if (!(since > -6) || (!goesOn && since > 10)) return null;
    // Whoever has just died stands where they last lived, since the shot threw the body off.
    const living = this.kind[a] === DEAD && a > 0 && since < 1 ? a - 1 : a, top = this.top[living];
    const [from, to] = [living, b].map((n) => [this.x[n], this.y[n], this.z[n]]), step = minus(to, from);
    const near = step.every((each) => Math.abs(each) < LONGEST_STEP + 60 * (gap - 1));
    const walks = since > 0 && goesOn && near && this.kind[a] !== DEAD && this.kind[b] !== DEAD;
    const between = (start, change) => (walks ? start + (change * since) / gap : start);
    const place = from.map((start, axis) => between(start, step[axis]));
    return {
      place,
      centre: [place[0], place[1], place[2] + (FEET + top) / 2],
      top,
      yaw: between(this.yaw[a], wrapped(this.yaw[b] - this.yaw[a])),
      kind: this.kind[living],
      team: this.team[a],
      guessed: since > 0 && gap > 3,
    };
  }
}

class Clip {
  constructor(footage) {
    this.footage = footage;
    this.actors = footage.actors.map((each) => new Actor(each));
    const [frames, ...gaze] = footage.gaze.map(sums);
    this.gaze = gaze;
    this.hasEyes = frames.length > 0;
    this.frames = this.hasEyes ? frames : this.actors[0].ticks.map((tick) => tick * TICK);
    [this.aimTicks, this.aimEnemies, this.aimSeen] = footage.aim.map(sums);
    this.floor = footage.floor.map(sums);
    this.moments = footage.moments.filter(({ kept }) => kept);
    this.fire = footage.fire.map(([tick, attacker, weapon, hit, victim, distance, fired]) => (
      { ms: fired ?? tick * TICK, attacker, weapon: weapon.replaceAll("_", " "), hit, victim, distance }
    )).sort((a, b) => a.ms - b.ms);
    this.fireTimes = this.fire.map(({ ms }) => ms);
    // A position counts through the scenes end to end.
    this.length = 0;
    this.scenes = footage.scenes.map(([first, last]) => {
      const scene = { start: first * TICK, end: last * TICK, position: this.length };
      this.length += scene.end - scene.start + TICK;
      return scene;
    });
    this.length -= TICK;
    this.errors = [];
  }

  timeAt(position) {
    const scene = this.scenes.findLast((each) => each.position <= position) ?? this.scenes[0];
    return Math.min(scene.start + position - scene.position, scene.end);
  }

  sceneAt(ms) {
    return this.scenes.find(({ end }) => ms <= end) ?? this.scenes.at(-1);
  }

  positionOf(ms) {
    const scene = this.sceneAt(ms);
    return scene.position + clamp(ms, scene.start, scene.end) - scene.start;
  }

  levelAt(ms) {
    return this.footage.levels.findLast((level) => level.first_tick * TICK <= ms) ?? this.footage.levels[0];
  }

  fireWithin(ms, span) {
    return this.fire.slice(lastBy(this.fireTimes, ms - span) + 1, lastBy(this.fireTimes, ms) + 1);
  }

  // What the player saw. The others are shown where they were at `shown`.
  viewAt(ms) {
    const a = lastBy(this.frames, ms), b = a + 1, since = ms - this.frames[a], gap = this.frames[b] - this.frames[a];
    if (!this.hasEyes || !(since <= 10 * TICK)) return null;
    const [from, to] = [a, b].map((n) => this.gaze.map((column) => column[n])), change = minus(to, from);
    const smooth = gap > LONGEST_FRAME && gap <= 3 * TICK && Math.hypot(...change.slice(0, 3)) < LONGEST_STEP;
    change[3] = 100 * wrapped(change[3] / 100);
    const [x, y, z, yaw, pitch, behind] = from.map((start, n) => (smooth ? start + (change[n] * since) / gap : start));
    return { eye: [x, y, z], yaw: yaw / 100, pitch: clamp(pitch / 100, -89, 89), shown: (smooth ? ms : this.frames[a]) - behind };
  }

  // The enemy nearest to the crosshair, and whether they were hidden.
  aimAt(ms) {
    const tick = Math.ceil(ms / TICK), row = lastBy(this.aimTicks, tick);
    return this.aimTicks[row] === tick && this.aimEnemies[row] >= 0 ? { enemy: this.aimEnemies[row], seen: this.aimSeen[row] } : null;
  }

  // Where an actor was from the eye, and how far off the crosshair.
  sighting(view, actor) {
    const pose = view && this.actors[actor]?.at(view.shown);
    if (!pose) return null;
    const way = bearing(view.eye, pose.centre);
    return { ...way, pose, error: angleBetween(view, way), size: Math.atan2(HALF_WIDTH, way.distance) / RADIANS };
  }

  // The aim in one of the frames, or null where there was no enemy.
  errorIn(frame) {
    if (this.errors[frame] === undefined) {
      const ms = this.frames[frame], aim = this.aimAt(ms), found = aim && this.sighting(this.viewAt(ms), aim.enemy);
      this.errors[frame] = found && { error: found.error, size: found.size, seen: aim.seen, position: this.positionOf(ms) };
    }
    return this.errors[frame];
  }

  momentAt(ms, before, after) {
    const near = this.moments.filter((moment) => moment.ms - before <= ms && ms < moment.ms + after);
    return near.sort((a, b) => Math.abs(a.ms - ms) - Math.abs(b.ms - ms))[0];
  }

  // Whom to name: the enemy of a moment that is at hand, or else one near the crosshair.
  enemyAt(ms) {
    const aim = this.aimAt(ms), near = aim && this.sighting(this.viewAt(ms), aim.enemy)?.error < 25;
    const enemy = this.momentAt(ms, 1000, 500)?.enemy ?? (near ? aim.enemy : null);
    return { enemy, seen: enemy === aim?.enemy ? aim.seen : UNKNOWN };
  }
}

// A canvas's pen, in CSS pixels. Null while the canvas is not laid out.
function penOf(canvas) {
  const width = canvas.clientWidth, height = canvas.clientHeight, ratio = Math.min(devicePixelRatio, 2);
  if (!width) return null;
  [canvas.width, canvas.height] = [width * ratio, height * ratio];
  const context = canvas.getContext("2d"), style = getComputedStyle(canvas);
  context.scale(ratio, ratio);
  context.lineJoin = "round";
  const colour = (name) => style.getPropertyValue(`--${name}`);
  const paint = (how, tone, trace, { alpha = 1, thick = 1 } = {}) => {
    Object.assign(context, { fillStyle: colour(tone), strokeStyle: colour(tone), globalAlpha: alpha, lineWidth: thick });
    context.beginPath();
    trace();
    context[how]();
    context.globalAlpha = 1;
  };
  return {
    context, width, height,
    fill: (...rest) => paint("fill", ...rest),
    stroke: (...rest) => paint("stroke", ...rest),
    line: (...points) => points.forEach((point, n) => context[n ? "lineTo" : "moveTo"](...point)),
    circle: ([x, y], radius) => { context.moveTo(x + radius, y); context.arc(x, y, radius, 0, 2 * Math.PI); },
    // `on` is the colour of an edge that sets the letters off from a picture.
    text(words, [x, y], tone, { align = "center", size = 11, on } = {}) {
      context.font = `${on ? 600 : 400} ${size}px system-ui, sans-serif`;
      const half = context.measureText(words).width / 2;
      if (align === "center") x = clamp(x, half + 2, width - half - 2);
      Object.assign(context, { textAlign: align, fillStyle: colour(tone), strokeStyle: colour(on ?? tone), lineWidth: 3 });
      if (on) context.strokeText(words, x, y);
      context.fillText(words, x, y);
    },
  };
}
