"""Builds against an installed prefix, as someone without the source tree would."""

import os
import re
import shlex
import subprocess

from driver import BUILD, Pipe

BUILD_PATIENCE = 120
STRICT = ["-Wall", "-Wextra", "-Werror"]


def run(*command, **options):
    """Returns the output of a command that must succeed."""
    done = subprocess.run(
        command, capture_output=True, text=True, check=False, timeout=BUILD_PATIENCE, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def cached(name):
    return re.search(rf"^{name}:\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.M)[1]


def sanitizer_flags():
    """A sanitized library loads only into a sanitized program."""
    sanitizers = cached("TIDEGATE_SANITIZE")
    return [f"-fsanitize={sanitizers}"] if sanitizers else []


def cc(*arguments, **options):
    return run(cached("CMAKE_C_COMPILER"), *STRICT, *sanitizer_flags(), *arguments, **options)


def pkg_config(prefix, *arguments):
    environment = {**os.environ, "PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    return shlex.split(run("pkg-config", *arguments, "tidegate", env=environment))


def cmake_build(prefix, source, build):
    settings = {
        "CMAKE_PREFIX_PATH": prefix,
        "CMAKE_C_COMPILER": cached("CMAKE_C_COMPILER"),
        "CMAKE_C_FLAGS": " ".join(STRICT + sanitizer_flags()),
    }
    definitions = [f"-D{name}={value}" for name, value in settings.items()]
    run("cmake", "-G", cached("CMAKE_GENERATOR"), "-S", source, "-B", build, *definitions)
    run("cmake", "--build", build)
    return build


def example(prefix, name):
    return prefix / "share/tidegate/examples" / name


class InstalledPipe(Pipe):
    """The prefix's `tidegate pipe`, for a `with` block. It must end cleanly."""

    def __init__(self, prefix, folder, text):
        self.program = prefix / "bin/tidegate"
        super().__init__(folder / "tidegate.conf", text)

    def start(self):
        command = [self.program, "pipe", "-c", self.config]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        assert self.stop() == 0
