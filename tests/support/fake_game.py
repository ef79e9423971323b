"""The plugin between a scripted engine and a scripted mod, from tests/plugin/harness."""

import functools
import subprocess

from q2sentry.install import install
from support.lab import build_folder, built_plugin
from support.needs import ROOT, missing

PLUGIN_SOURCES = ROOT / "server_plugin"
HARNESS = ROOT / "tests" / "plugin" / "harness"
_SANITIZE = ("-g", "-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all")


def compile_harness(name, *arguments):
    output = build_folder() / name
    flags = (PLUGIN_SOURCES / "compile_flags.txt").read_text().split()
    command = ["cc", *flags, "-Wall", "-Werror", f"-I{PLUGIN_SOURCES}", "-o", output, *arguments]
    subprocess.run([*command, "-ldl", "-lm"], check=True)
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
def fake_mod(api=3):
    return compile_harness(f"mod-{api}.so", "-shared", f"-DAPI={api}", HARNESS / "mod.c")


@functools.cache
def _fake_engine(flags):
    return compile_harness(f"engine-{len(flags)}", *flags, HARNESS / "engine.c")


class FakeGame:
    def __init__(self, folder, state_dir, to, *, api=3, name="fake", flags=()):
        done = install(
            folder,
            state_dir,
            real_library=fake_mod(api),
            to=to,
            name=name,
            built=built_plugin(*flags),
        )
        self.plugin = done.plugins[0]
        self._process = subprocess.Popen(
            [_fake_engine(flags)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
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

    def start(self, fps=10):
        """At another rate than 10, both sides announce that they can vary it."""
        features = 0 if fps == 10 else 1 << 11
        return self.run(
            f"set sv_fps {fps}",
            f"set sv_features {features}",
            f"set g_features {features}",
            "set dedicated 1",
            f"load {self.plugin}",
            "level first",
        )

    def join(self, slot, name):
        self.run(f"connect {slot} \\name\\{name}\\ip\\127.0.0.1:1", f"begin {slot}")


def frames(game, sidecar, *lines, count=1):
    printed = game.run(*lines, *["frame"] * count)
    sidecar.poll()
    return printed
