// The view from above, which needs no WebGL. `across` is in world units, or 0 for the whole map.
function drawAbove(pen, clip, ms, map, across) {
  const { width, height, context } = pen, [player] = clip.actors, own = player.at(ms);
  const here = own?.place ?? [player.x[0], player.y[0], player.z[0]];
  const faces = map.guessed ? walkedGround(clip, ms) : map.faces;
  const frame = across || !faces.length ? { middle: here, scale: Math.min(width, height) / (across || 2800) } : wholeOf(faces, pen);
  const place = ([x, y]) => [width / 2 + (x - frame.middle[0]) * frame.scale, height / 2 - (y - frame.middle[1]) * frame.scale];
  const ahead = ({ place: [x, y], yaw }, units) => [x + units * Math.cos(yaw * RADIANS), y + units * Math.sin(yaw * RADIANS)];
  const line = (...points) => pen.line(...points.map(place));
  drawPlan(pen, faces, here[2], line, map.guessed);

  pen.stroke("lit", () => {
    for (let back = 0; back < 20; back++) {
      const [to, from] = [back, back + 1].map((ago) => player.at(ms - ago * TICK)?.place);
      if (to && from && Math.hypot(...minus(to, from)) < LONGEST_STEP) line(from, to);
    }
  }, { alpha: 0.4, thick: 1.5 });
  for (const { ms: when, attacker, hit, victim, distance } of clip.fireWithin(ms, HIT_MS)) {
    const from = clip.actors[attacker].at(when), alpha = 1 - (ms - when) / (hit ? HIT_MS : SHOT_MS);
    if (!from || alpha <= 0) continue;
    const to = clip.actors[victim]?.at(when)?.place ?? ahead(from, distance || 400);
    pen.stroke(hit ? "hurt" : "lit", () => { line(from.place, to); if (hit) pen.circle(place(to), 13); }, { alpha, thick: hit ? 3 : 1 });
  }
  const { enemy, seen } = clip.enemyAt(ms), figures = figuresAt(clip, ms, own?.team);
  if (own) figures.push({ ...own, yaw: clip.viewAt(ms)?.yaw ?? own.yaw, number: 0, name: player.name.slice(0, 20) });
  for (const figure of figures) {
    const { number, kind, role, guessed } = figure, [x, y] = place(figure.place), hidden = number === enemy && seen === HIDDEN;
    const tone = !number ? "lit" : hidden ? "outline" : { enemy: "figure", friend: "friend", dead: "dim" }[role];
    if (kind === ALIVE) {
      const cone = () => { context.moveTo(x, y); context.arc(x, y, number ? 26 : 44, -figure.yaw * RADIANS - 0.6, -figure.yaw * RADIANS + 0.6); };
      pen.fill(tone, cone, { alpha: guessed ? 0.1 : 0.25 });
      if (!number && !guessed) pen.stroke("trail", () => line(figure.place, ahead(figure, 4000)), { alpha: 0.8 });
    }
    pen[kind === DEAD || hidden ? "stroke" : "fill"](tone, () => pen.circle([x, y], number ? 5 : 7), { thick: 2 });
    const words = figure.name + (kind === DEAD ? ", dead" : hidden ? ", hidden" : "");
    if (x > 0 && x < width && y < height) pen.text(words, [x, y + 21], "lit", { on: "night" });
  }
}

// Floors are brighter on the player's own storey. Walls are cut at the height of the eye.
function drawPlan(pen, faces, z, line, guessed) {
  const floors = faces.filter((face) => face.normal[2] > 0.7 && !face.sky), eye = z + 22.5;
  const draw = (some) => () => some.forEach(({ points }) => line(...points));
  pen.fill("ground", draw(floors), { alpha: guessed ? 1 : 0.45 });
  if (guessed) return;
  pen.fill("ground", draw(floors.filter(({ low, high }) => low < eye && high > z - 96)));
  pen.stroke("dim", () => {
    for (const { points, low, high } of faces) {
      if (low >= eye || high <= eye) continue;
      line(...points.flatMap((a, n) => {
        const b = points[(n + 1) % points.length], share = (eye - a[2]) / (b[2] - a[2]);
        return a[2] < eye === b[2] < eye ? [] : [[0, 1].map((axis) => a[axis] + share * (b[axis] - a[axis]))];
      }));
    }
  }, { thick: 2 });
}

function walkedGround(clip, ms) {
  const [xs, ys] = clip.floor, cell = clip.footage.floor_cell, corners = [[0, 0], [0, 1], [1, 1], [1, 0]];
  clip.walked ??= xs.map((x, n) => faceOf(corners.map(([right, up]) => [(x + right) * cell, (ys[n] + up) * cell, 0])));
  return ms >= clip.footage.levels.at(-1).first_tick * TICK ? clip.walked : [];
}

function wholeOf(faces, { width, height }) {
  faces.bounds ??= [0, 1].map((axis) => {
    const values = faces.filter(({ sky }) => !sky).flatMap(({ points }) => points.map((point) => point[axis]));
    return [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b), values[0]));
  });
  const [[left, right], [bottom, top]] = faces.bounds;
  return { middle: [(left + right) / 2, (bottom + top) / 2], scale: Math.min(width / (right - left + 200), height / (top - bottom + 200)) };
}
