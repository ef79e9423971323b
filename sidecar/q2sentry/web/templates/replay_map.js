// A map's faces, as sources/maps/mesh.py packs them. A document holds each map once.
const STEPS_A_UNIT = 8;
const unpackedMaps = new Map();

function faceOf(points, sky = false) {
  // Newell's method, which copes with corners in a row. Faces wind clockwise.
  const sum = [0, 0, 0];
  points.forEach((a, n) => {
    const b = points[(n + 1) % points.length];
    for (const [x, y, z] of [[0, 1, 2], [1, 2, 0], [2, 0, 1]]) sum[x] += (b[y] - a[y]) * (a[z] + b[z]);
  });
  const size = Math.hypot(...sum) || 1, heights = points.map((point) => point[2]);
  return { points, sky, normal: sum.map((each) => each / size), low: Math.min(...heights), high: Math.max(...heights) };
}

async function unpackMap(text) {
  const packed = new Blob([Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0))]);
  const numbers = new Int32Array(await new Response(packed.stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer());
  let read = 0;
  const take = (count) => numbers.subarray(read, (read += count));
  const [vertexCount, faceCount] = take(2);
  const columns = [0, 1, 2].map(() => sums(take(vertexCount)));
  const vertices = columns[0].map((_, n) => columns.map((column) => column[n] / STEPS_A_UNIT));
  const kinds = take(faceCount), corners = sums(take(numbers.length - read));
  const faces = [], creases = [], firstOn = new Map();
  let next = 0;
  for (const kind of kinds) {
    const own = corners.slice(next, (next += kind >> 1));
    const face = faceOf(own.map((corner) => vertices[corner]), Boolean(kind & 1));
    faces.push(face);
    own.forEach((a, n) => {
      const b = own[(n + 1) % own.length], edge = Math.min(a, b) * vertexCount + Math.max(a, b), other = firstOn.get(edge);
      if (!other) firstOn.set(edge, face);
      else if (dot(other.normal, face.normal) < 0.9 && !(other.sky && face.sky)) creases.push(vertices[a], vertices[b]);
    });
  }
  return { faces, creases };
}

// Null where the map was not found.
function mapNamed(key) {
  const holder = key && document.querySelector(`script[data-mesh="${key}"]`);
  if (holder && !unpackedMaps.has(key)) unpackedMaps.set(key, unpackMap(JSON.parse(holder.textContent)).catch(() => null));
  return unpackedMaps.get(key) ?? null;
}

// In place of a map: a tile wherever somebody stood.
function groundOf(clip) {
  const side = 96, tiles = new Map();
  for (const { x, y, z, ticks } of clip.actors) {
    ticks.forEach((_, n) => {
      const key = [x[n], y[n]].map((each) => Math.floor(each / side)).join();
      if (z[n] === z[n - 1]) tiles.set(key, Math.min(z[n] + FEET, tiles.get(key) ?? Infinity));
    });
  }
  const faces = [...tiles].map(([key, height]) => {
    const [x, y] = key.split(",").map(Number);
    return faceOf([[0, 0], [0, 1], [1, 1], [1, 0]].map(([right, up]) => [(x + right) * side, (y + up) * side, height]));
  });
  return { faces, creases: [], guessed: true };
}
