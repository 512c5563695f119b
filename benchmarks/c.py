"""Time `dataflow run liveness` on C beside clang compiling the same file, both as whole processes."""

import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.common import show

HEADERS = ("image", "truetype", "vorbis", "image_write")
RUNS = 5


def cpu_seconds(*words: object, environment: dict[str, str], status: tuple[int, ...] = (0,)) -> float:
    """Of the process and all that it starts, so ours includes its own run of clang."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run([*map(str, words)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=environment)
    if done.returncode not in status:
        raise SystemExit(done.stderr.decode(errors="replace"))
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    if not (shutil.which("clang") and Path("/usr/include/stb").is_dir()):
        print("C is left out: it needs Debian's clang and libstb-dev.")
        return
    dataflow, rows = Path(sys.executable).with_name("dataflow"), []
    with tempfile.TemporaryDirectory() as folder:
        # An installed package has its bytecode compiled already.
        environment = os.environ | {"PYTHONPYCACHEPREFIX": folder, "PYTHONDONTWRITEBYTECODE": ""}
        source = Path(folder, "in.c")
        commands = [
            (dataflow, "run", "liveness", source),
            ("clang", "-w", "-O0", "-g", "-c", source, "-o", Path(folder, "out.o")),
            ("clang", "-w", "-O0", "-c", source, "-o", Path(folder, "out.o")),
        ]
        for name in HEADERS:
            source.write_text(f"#define STB_{name.upper()}_IMPLEMENTATION\n#include <stb/stb_{name}.h>\n")
            runs = [[cpu_seconds(*words, environment=environment) for words in commands] for _ in range(RUNS)]
            ours, debug, plain = map(min, zip(*runs))
            rows.append((f"stb_{name}", ours, debug, ours / debug, plain, ours / plain))
    show("C", ("Input", "Liveness, CPU s", "clang -O0 -g -c", "Ratio", "clang -O0 -c", "Ratio"), rows)


if __name__ == "__main__":
    main()
