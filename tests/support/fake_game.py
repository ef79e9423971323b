"""The plugin between a scripted engine and a scripted mod, from tests/plugin/harness."""

import functools
import subprocess

from q2sentry.install import install
from q2sentry.install.build import WINDOWS_LIBRARIES
from support.lab import build_folder, built_plugin
from support.needs import ROOT, missing

PLUGIN_SOURCES = ROOT / "server_plugin"
HARNESS = ROOT / "tests" / "plugin" / "harness"
LINUX_LIBRARIES = ("-ldl", "-lm")
_SANITIZE = ("-g", "-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all")


def compile_harness(name, *arguments, mingw=None):
    """With `mingw`, the name of such a compiler, it is for Windows."""
    output = build_folder() / name
    flags = (PLUGIN_SOURCES / "compile_flags.txt").read_text().split()
    flags += ["-Wall", "-Werror", "-fno-strict-aliasing", f"-I{PLUGIN_SOURCES}"]
    libraries = WINDOWS_LIBRARIES if mingw else LINUX_LIBRARIES
    subprocess.run([mingw or "cc", *flags, "-o", output, *arguments, *libraries], check=True)
    return output


@functools.cache
def _sanitizers_work():
    probe = build_folder() / "probe"
    command = ["cc", *_SANITIZE, "-xc", "-o", probe, "-"]
    built = subprocess.run(command, input=b"int main(void) { return 0; }").returncode == 0
    return built and subprocess.run([probe]).returncode == 0


def sanitizer_flags():
    return _SANITIZE if _sanitizers_work() else missing("a C compiler with ASan and UBSan")


@functools.cache
def fake_mod(api=3, extra=0, mingw=None, aqtion=False):
    """`extra` counts the functions that its table has beyond the classic ones."""
    name = f"mod-{api}-{extra}-{aqtion:d}" + (f"-{mingw}.dll" if mingw else ".so")
    defines = (f"-DAPI={api}", f"-DEXTRA={extra}", f"-DAQTION={aqtion:d}")
    return compile_harness(name, "-shared", *defines, HARNESS / "mod.c", mingw=mingw)


@functools.cache
def fake_engine(flags=(), mingw=None):
    name = f"engine-{mingw}.exe" if mingw else f"engine-{len(flags)}"
    sources = (HARNESS / "engine.c", PLUGIN_SOURCES / "system.c")
    return compile_harness(name, *flags, *sources, mingw=mingw)


def install_fake(folder, state_dir, to, *, api=3, extra=0, aqtion=False, name="fake", flags=()):
    library, built = fake_mod(api, extra, aqtion=aqtion), built_plugin(*flags)
    return install(folder, state_dir, real_library=library, to=to, name=name, built=built)


class FakeGame:
    def __init__(self, engine_command, plugin, extra=0):
        self.plugin = plugin
        self._extra = extra
        self._process = subprocess.Popen(
            engine_command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )
        self.pid = self._process.pid

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        output, _ = self._process.communicate()
        assert failure or self._process.returncode == 0, output

    def run(self, *lines):
        """Returns what was printed."""
        self._process.stdin.write("".join(f"{line}\n" for line in (*lines, "sync")))
        self._process.stdin.flush()
        printed = ""
        while (line := self._process.stdout.readline()) != "done\n":
            assert line, f"the engine ended:\n{printed}"
            printed += line
        return printed

    def start(self, fps=10, cvars=None):
        """At another rate than 10, both sides announce that they can vary it."""
        features = 0 if fps == 10 else 1 << 11
        return self.run(
            f"set sv_fps {fps}",
            f"set sv_features {features}",
            f"set g_features {features}",
            "set dedicated 1",
            *(f"set {name} {value}" for name, value in (cvars or {}).items()),
            f"load {self.plugin} {self._extra}",
            "level first",
        )

    def join(self, slot, name):
        self.run(f"connect {slot} \\name\\{name}\\ip\\127.0.0.1:1", f"begin {slot}")


def frames(game, sidecar, *lines, count=1):
    printed = game.run(*lines, *["frame"] * count)
    sidecar.poll()
    return printed
