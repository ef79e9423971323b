// What stands around the picture: the marks on the timeline, the strip of aim, and the shots on a body.
const STRIP_MS = 30000, STRIP_LEFT = 28, WIDEST_ERROR = 45, CLOSE_ERROR = 5;
const TONES = ["soft", "visible", "hidden"];
const THUMB = 16;

const alongTimeline = (width, clip, position) => THUMB / 2 + ((width - THUMB) * position) / (clip.length || 1);

function drawMarks(pen, clip) {
  const { height } = pen, x = (ms) => alongTimeline(pen.width, clip, clip.positionOf(ms));
  const ticks = (times, tall) => () => times.forEach((ms) => pen.line([x(ms), height], [x(ms), height - tall]));
  pen.stroke("line", ticks(clip.scenes.slice(1).map(({ start }) => start), height), { thick: 2 });
  pen.stroke("soft", ticks(clip.fire.filter(({ hit, attacker }) => hit && !attacker).map(({ ms }) => ms), 5));
  pen.fill("ink", () => clip.moments.forEach(({ ms }) => pen.line([x(ms) - 5, 1], [x(ms) + 5, 1], [x(ms), 10])));
}

// The positions at the strip's two ends.
function stripSpan(clip, position) {
  const span = Math.min(STRIP_MS, clip.length) || 1, first = clamp(position - span / 2, 0, Math.max(clip.length - span, 0));
  return [first, first + span];
}

function drawStrip(pen, clip, position) {
  const { width, height, context } = pen, [first, last] = stripSpan(clip, position), base = height - 22;
  const x = (at) => STRIP_LEFT + ((width - STRIP_LEFT) * (at - first)) / (last - first);
  // Small errors get the most room.
  const y = (degrees) => base - (base - 6) * Math.sqrt(Math.min(degrees / WIDEST_ERROR, 1));
  const [start, end] = [first, last].map((at) => clip.timeAt(at)), steps = [];
  for (let frame = lastBy(clip.frames, start) + 1; clip.frames[frame] <= end; frame++) {
    const [a, b] = [clip.errorIn(Math.max(frame - 1, 0)), clip.errorIn(frame)];
    if (a && b && clip.frames[frame] - clip.frames[frame - 1] <= 3 * TICK) steps.push([a, b]);
  }
  const band = (some, top, bottom) => () => {
    for (const [a, b] of some) context.rect(x(a.position), top(b), x(b.position) - x(a.position), bottom - top(b));
  };
  pen.fill("line", band(steps, ({ size }) => y(size), base));
  for (const degrees of [0, CLOSE_ERROR, 20, WIDEST_ERROR]) {
    pen.stroke("line", () => pen.line([STRIP_LEFT, y(degrees)], [width, y(degrees)]));
    pen.text(`${degrees}°`, [STRIP_LEFT - 4, y(degrees) + 4], "soft", { align: "right" });
  }
  TONES.forEach((tone, seen) => {
    const own = steps.filter(([, b]) => b.seen === seen), near = own.filter(([a, b]) => Math.min(a.error, b.error) < WIDEST_ERROR);
    pen.stroke(tone, () => near.forEach((step) => pen.line(...step.map((each) => [x(each.position), y(each.error)]))), { thick: 1.5 });
    pen.fill(tone, band(own.filter(([, b]) => b.error < CLOSE_ERROR), () => base + 3, base + 12));
  });
  pen.text(`<${CLOSE_ERROR}°`, [STRIP_LEFT - 4, base + 14], "soft", { align: "right", size: 9 });
  for (const { ms, attacker, hit } of clip.fireWithin(end, end - start)) {
    const at = x(clip.positionOf(ms));
    if (!attacker && hit) pen.fill("ink", () => pen.circle([at, height - 4], 2.5));
    else if (!attacker) pen.stroke("soft", () => pen.line([at, height - 7], [at, height]));
  }
  const breaks = clip.scenes.filter((scene) => scene.position > first && scene.position < last);
  pen.stroke("soft", () => breaks.forEach((scene) => pen.line([x(scene.position), 0], [x(scene.position), base])), { alpha: 0.5 });
  pen.stroke("ink", () => pen.line([x(position), 0], [x(position), height]), { thick: 1.5 });
}
