// Draws walls and figures with WebGL. A browser allows few contexts, so all replays share one.
const WALLS = 0, LINES = 1, FIGURE = 2, FLAT = 3;
const NEAREST = 4, FARTHEST = 32768;
const PAINT = { enemy: [0.1, 0.62, 1, 1], friend: [0.25, 0.8, 0.4, 1], dead: [0.45, 0.45, 0.45, 1], outline: [1, 0.55, 0, 1] };

const VERTEX_SHADER = `#version 300 es
in vec3 corner; in vec4 facing;
uniform mat3 camera; uniform vec3 eye, origin; uniform vec2 lens, shift; uniform vec4 pose;
out vec3 world; out vec4 normal;
invariant gl_Position;
void main() {
  mat3 turn = mat3(pose.x, pose.y, 0, -pose.y, pose.x, 0, 0, 0, 1);
  world = origin + turn * vec3(corner.xy, corner.z * pose.z);
  normal = vec4(turn * facing.xyz, facing.w);
  vec3 seen = (world - eye) * camera * pose.w;
  float depth = (seen.x * ${FARTHEST + NEAREST}. - ${2 * FARTHEST * NEAREST}.) / ${FARTHEST - NEAREST}.;
  gl_Position = vec4(seen.yz * lens + shift * seen.x, depth, seen.x);
}`;

const FRAGMENT_SHADER = `#version 300 es
precision highp float;
in vec3 world; in vec4 normal;
uniform vec3 eye; uniform vec4 paint; uniform highp int mode;
out vec4 colour;
void main() {
  float light = .8 + .22 * dot(normal.xyz, vec3(.62, .3, .72));
  float near = exp(-distance(world, eye) / 2600.);
  vec3 cells = world / 64., toLine = abs(fract(cells + .5) - .5) / max(fwidth(cells), 1e-5) + 9. * step(.7, abs(normal.xyz));
  float grid = 1. - min(min(toLine.x, min(toLine.y, toLine.z)), 1.);
  vec3 stone = mix(vec3(.56, .59, .63), vec3(.56, .53, .47), smoothstep(.5, .8, normal.z)) * light * (1. - .2 * grid * near * near);
  if (mode == ${WALLS}) colour = vec4(normal.w > .5 ? vec3(.17, .21, .28) : mix(vec3(.12, .14, .17), stone, near), 1);
  else if (mode == ${LINES}) colour = vec4(.06, .07, .08, .7 * near);
  else if (mode == ${FIGURE}) colour = vec4(paint.rgb * min(light + .1, 1.) * normal.w, 1);
  else colour = paint;
}`;

// Boxes: from, to and brightness. It faces along x, stands on z = 0, and fills a player's box.
const BODY = [
  [[-5, -11, 1], [5, -2, 23], 0.8], [[-5, 2, 1], [5, 11, 23], 0.8],
  [[-7, -11, 23], [7, 11, 44], 1], [[-5, -16, 28], [6, -11, 43], 0.85], [[-5, 11, 28], [6, 16, 43], 0.85],
  [[-6, -6, 44], [6, 6, 56], 1], [[6, -5, 48], [7, 5, 53], 0.3], [[7, -9, 30], [16, -4, 35], 0.4],
];

// The six faces of a box.
function boxFaces(from, to) {
  return [0, 1, 2].flatMap((axis) => [from, to].map((side) => {
    const points = [[from, from], [from, to], [to, to], [to, from]].map(([first, second]) => {
      const point = [...side];
      point[(axis + 1) % 3] = first[(axis + 1) % 3];
      point[(axis + 2) % 3] = second[(axis + 2) % 3];
      return point;
    });
    return faceOf(side === to ? points : points.reverse());
  }));
}

function triangles({ points, normal }, extra) {
  return points.slice(2).flatMap((point, n) => [points[0], points[n + 1], point].flatMap((each) => [...each, ...normal, extra]));
}

class World {
  static #shared;

  // Null without WebGL.
  static shared() {
    if (World.#shared === undefined || World.#shared?.gl.isContextLost()) {
      const gl = document.createElement("canvas").getContext("webgl2", { stencil: true, alpha: false });
      World.#shared = gl && new World(gl);
    }
    return World.#shared;
  }

  constructor(gl) {
    this.gl = gl;
    const program = gl.createProgram();
    for (const [kind, source] of [[gl.VERTEX_SHADER, VERTEX_SHADER], [gl.FRAGMENT_SHADER, FRAGMENT_SHADER]]) {
      const shader = gl.createShader(kind);
      gl.shaderSource(shader, source);
      gl.compileShader(shader);
      gl.attachShader(program, shader);
    }
    ["corner", "facing"].forEach((name, place) => gl.bindAttribLocation(program, place, name));
    gl.linkProgram(program);
    gl.useProgram(program);
    const names = ["camera", "eye", "origin", "lens", "shift", "pose", "mode", "paint"];
    this.uniforms = Object.fromEntries(names.map((name) => [name, gl.getUniformLocation(program, name)]));
    this.body = this.shape(BODY.flatMap(([from, to, tone]) => boxFaces(from, to).flatMap((face) => triangles(face, tone))), gl.TRIANGLES);
    this.maps = new WeakMap();
    for (const feature of [gl.DEPTH_TEST, gl.CULL_FACE, gl.BLEND]) gl.enable(feature);
    gl.frontFace(gl.CW);
    gl.blendFunc(gl.SRC_ALPHA, gl.ONE_MINUS_SRC_ALPHA);
    gl.clearColor(0.12, 0.14, 0.17, 1);
  }

  // Returns what draws it. A corner is seven numbers: its place, its normal, and one more.
  shape(numbers, kind) {
    const { gl } = this, array = gl.createVertexArray();
    gl.bindVertexArray(array);
    gl.bindBuffer(gl.ARRAY_BUFFER, gl.createBuffer());
    gl.bufferData(gl.ARRAY_BUFFER, new Float32Array(numbers), gl.STATIC_DRAW);
    for (const place of [0, 1]) {
      gl.enableVertexAttribArray(place);
      gl.vertexAttribPointer(place, 3 + place, gl.FLOAT, false, 28, 12 * place);
    }
    const count = numbers.length / 7;
    return () => { gl.bindVertexArray(array); gl.drawArrays(kind, 0, count); };
  }

  // `lens` scales what is seen to the picture's edges. A figure is a pose with a `role`.
  draw(width, height, view, lens, map, figures) {
    const { gl, uniforms } = this;
    if (gl.canvas.width !== width || gl.canvas.height !== height) Object.assign(gl.canvas, { width, height });
    gl.viewport(0, 0, width, height);
    gl.stencilMask(0xff);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT | gl.STENCIL_BUFFER_BIT);
    gl.uniformMatrix3fv(uniforms.camera, false, axes(view).flat());
    gl.uniform3fv(uniforms.eye, view.eye);
    gl.uniform2fv(uniforms.lens, lens);
    this.drawMap(map);
    if (!map.guessed) this.drawOutlines(figures.filter(({ role }) => role === "enemy"), Math.max(1.5, width / 400));
    for (const figure of figures) this.drawFigures([figure], FIGURE, PAINT[figure.role]);
    return gl.canvas;
  }

  drawMap(map) {
    const { gl, uniforms } = this;
    if (!this.maps.has(map)) {
      const walls = this.shape(map.faces.flatMap((face) => triangles(face, Number(face.sky))), gl.TRIANGLES);
      this.maps.set(map, [walls, this.shape(map.creases.flatMap((point) => [...point, 0, 0, 0, 0]), gl.LINES)]);
    }
    const [walls, creases] = this.maps.get(map);
    gl.uniform3f(uniforms.origin, 0, 0, 0);
    gl.depthMask(!map.guessed);
    for (const [mode, nearer, draw] of [[WALLS, 1, walls], [LINES, 0.996, creases]]) {
      gl.uniform4f(uniforms.pose, 1, 0, 1, nearer);
      gl.uniform1i(uniforms.mode, mode);
      draw();
      gl.depthMask(false);
    }
    gl.depthMask(true);
  }

  // Four shifted copies each set a bit. A figure's rim is where one of the bits is missing.
  drawOutlines(figures, pixels) {
    const { gl, uniforms } = this, inside = 0b1111;
    gl.enable(gl.STENCIL_TEST);
    gl.depthMask(false);
    gl.depthFunc(gl.ALWAYS);
    gl.colorMask(false, false, false, false);
    gl.stencilFunc(gl.ALWAYS, inside, 0xff);
    gl.stencilOp(gl.KEEP, gl.KEEP, gl.REPLACE);
    [[1, 0], [-1, 0], [0, 1], [0, -1]].forEach(([x, y], bit) => {
      gl.stencilMask(1 << bit);
      gl.uniform2f(uniforms.shift, (2 * x * pixels) / gl.canvas.width, (2 * y * pixels) / gl.canvas.height);
      this.drawFigures(figures, FLAT, PAINT.outline);
    });
    gl.uniform2f(uniforms.shift, 0, 0);
    gl.colorMask(true, true, true, true);
    gl.depthFunc(gl.GREATER);
    gl.stencilMask(0xff);
    for (const [test, then, alpha] of [[gl.NOTEQUAL, gl.KEEP, 1], [gl.EQUAL, gl.ZERO, 0.2]]) {
      gl.stencilFunc(test, inside, 0xff);
      gl.stencilOp(gl.KEEP, gl.KEEP, then);
      this.drawFigures(figures, FLAT, [...PAINT.outline.slice(0, 3), alpha]);
    }
    gl.depthFunc(gl.LESS);
    gl.depthMask(true);
    gl.disable(gl.STENCIL_TEST);
  }

  drawFigures(figures, mode, paint) {
    const { gl, uniforms } = this;
    gl.uniform1i(uniforms.mode, mode);
    gl.uniform4fv(uniforms.paint, paint);
    for (const { place: [x, y, z], yaw, top, role } of figures) {
      gl.uniform3f(uniforms.origin, x, y, z + FEET);
      gl.uniform4f(uniforms.pose, Math.cos(yaw * RADIANS), Math.sin(yaw * RADIANS), role === "dead" ? 0.15 : (top - FEET) / 56, 1);
      this.body();
    }
  }
}
