// The view through the player's eyes: the world, and over it names, shots and the crosshair.
const TRAIL_MS = 600, SHOT_MS = 250, HIT_MS = 500;
// The game's usual 90° on a screen of 4 by 3.
const LENS = 4 / 3;

function figuresAt(clip, ms, ownTeam) {
  return clip.actors.flatMap((actor, number) => {
    const pose = number && actor.at(ms);
    const role = pose?.kind === DEAD ? "dead" : ownTeam && pose?.team === ownTeam ? "friend" : "enemy";
    return pose ? [{ ...pose, number, role, name: actor.name.slice(0, 20) }] : [];
  });
}

// Takes a direction to a point of the picture. `ahead` is false for one that is behind the eye.
function projector(pen, view, zoom) {
  const [ahead, right, up] = axes(view), scale = (LENS * zoom * pen.height) / 2;
  return (way) => {
    const depth = Math.max(Math.abs(dot(way, ahead)), 1e-3);
    const point = [pen.width / 2 + (scale * dot(way, right)) / depth, pen.height / 2 - (scale * dot(way, up)) / depth];
    return Object.assign(point, { ahead: dot(way, ahead) > 0 });
  };
}

function drawEyes(pen, clip, ms, map, zoom) {
  const { width, height, context } = pen, middle = [width / 2, height / 2];
  const view = clip.viewAt(ms), own = clip.actors[0].at(ms);
  if (!view) return pen.text("Where they looked is not known here.", middle, "lit", { size: 14 });
  const figures = figuresAt(clip, view.shown, own?.team), lens = [(LENS * zoom * height) / width, LENS * zoom];
  const { canvas } = context, project = projector(pen, view, zoom);
  context.drawImage(World.shared().draw(canvas.width, canvas.height, view, lens, map, figures), 0, 0, width, height);
  if (own?.kind === DEAD) {
    pen.fill("night", () => context.rect(0, 0, width, height), { alpha: 0.6 });
    return pen.text("Dead", middle, "lit", { size: 18, on: "night" });
  }
  const { enemy, seen } = clip.enemyAt(ms);
  const focus = figures.find(({ number }) => number === enemy);
  drawNames(pen, project, view, figures.filter(({ role }) => role !== "dead"), focus);
  drawFire(pen, clip, ms, project);
  drawTrail(pen, clip, ms, project, enemy);
  if (focus) drawEnemy(pen, project, view, focus, seen);
  const cross = () => [[1, 0], [-1, 0], [0, 1], [0, -1]].forEach(([x, y]) => pen.line(...[3, 9].map((r) => [middle[0] + r * x, middle[1] + r * y])));
  pen.stroke("night", cross, { thick: 3.5 });
  pen.stroke("lit", cross, { thick: 1.5 });
}

const overHead = ({ place: [x, y, z], top }, view) => minus([x, y, z + top + 4], view.eye);
const inPicture = (pen, point) => point.ahead && point[0] > 0 && point[0] < pen.width && point[1] > 0 && point[1] < pen.height;

// Of the others, as far as there is room: the nearest first, and none over the crosshair.
function drawNames(pen, project, view, figures, focus) {
  // Each is the middle of some words, and about half their width.
  const taken = [[pen.width / 2, pen.height / 2, 16]];
  if (focus) taken.push([...project(overHead(focus, view)), 4 * focus.name.length + 32]);
  const far = (figure) => Math.hypot(...overHead(figure, view));
  for (const figure of figures.sort((a, b) => far(a) - far(b))) {
    const point = project(overHead(figure, view)), half = 3.2 * figure.name.length;
    const inTheWay = ([x, y, theirs]) => Math.abs(x - point[0]) < half + theirs && Math.abs(y - point[1]) < 20;
    if (figure === focus || !inPicture(pen, point) || taken.some(inTheWay)) continue;
    taken.push([...point, half]);
    pen.text(figure.name, [point[0], point[1] - 4], "dim", { size: 10, on: "night" });
  }
}

// One who is out of the picture gets an arrow at its edge.
function drawEnemy(pen, project, view, figure, seen) {
  const words = figure.name + (seen === HIDDEN ? ", hidden" : ""), style = { size: 13, on: "night" };
  const centre = project(minus(figure.centre, view.eye)), head = project(overHead(figure, view));
  if (inPicture(pen, centre)) return pen.text(words, [centre[0], Math.max(16, Math.min(head[1] - 8, centre[1] - 20))], "lit", style);
  const [x, y] = [centre[0] - pen.width / 2 || 1, centre[1] - pen.height / 2];
  const reach = 1 / Math.max(Math.abs(x) / (pen.width / 2 - 6), Math.abs(y) / (pen.height / 2 - 6)), angle = Math.atan2(y, x);
  const tip = [pen.width / 2 + x * reach, pen.height / 2 + y * reach];
  const back = (turn, by) => [tip[0] - by * Math.cos(angle + turn), tip[1] - by * Math.sin(angle + turn)];
  pen.fill("lit", () => pen.line(tip, back(0.5, 14), back(-0.5, 14)));
  pen.text(words, [tip[0], tip[1] + (y > 0 ? -18 : 28)], "lit", style);
}

// It is drawn as it lay beside the enemy, so that following them is a knot and a snap is a line.
function drawTrail(pen, clip, ms, project, enemy) {
  const now = clip.sighting(clip.viewAt(ms), enemy), start = Math.max(ms - TRAIL_MS, clip.sceneAt(ms).start);
  let later = Object.assign([pen.width / 2, pen.height / 2], { ahead: true });
  for (let frame = lastBy(clip.frames, ms); clip.frames[frame] >= start; frame--) {
    const view = clip.viewAt(clip.frames[frame]), then = now && clip.sighting(view, enemy);
    const moved = (angle) => view[angle] + (then ? now[angle] - then[angle] : 0);
    const point = project(axes({ yaw: moved("yaw"), pitch: moved("pitch") })[0]);
    const alpha = 1 - (0.8 * (ms - clip.frames[frame])) / TRAIL_MS;
    if (point.ahead || later.ahead) pen.stroke("trail", () => pen.line(later, point), { alpha, thick: 1.5 });
    if (point.ahead) pen.fill("trail", () => pen.circle(point, 2), { alpha });
    later = point;
  }
}

function drawFire(pen, clip, ms, project) {
  const { width, height } = pen;
  for (const { ms: when, attacker, hit, victim } of clip.fireWithin(ms, HIT_MS)) {
    const alpha = 1 - (ms - when) / (hit ? HIT_MS : SHOT_MS), view = clip.viewAt(when);
    if (victim === 0) pen.stroke("hurt", () => pen.context.rect(0, 0, width, height), { alpha: alpha / 2, thick: 10 });
    if (attacker || alpha <= 0 || !view) continue;
    const aimed = project(axes(view)[0]), muzzle = (across) => [width * 0.62 + across, height];
    if (aimed.ahead) pen.fill("lit", () => pen.line(muzzle(-4), aimed, muzzle(4)), { alpha: alpha * 0.45 });
    const mark = () => [[1, 1], [-1, 1], [1, -1], [-1, -1]].forEach(([x, y]) => pen.line(...[9, 16].map((r) => [width / 2 + r * x, height / 2 + r * y])));
    if (hit) pen.stroke("hurt", mark, { alpha, thick: 2.5 });
  }
}
