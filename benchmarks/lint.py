"""Our warnings on the stb headers beside clang's: which each gives, and the time of each as a whole process."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.c import cpu_seconds
from benchmarks.common import show

HEADERS = ("image", "truetype", "image_write", "vorbis")
DATAFLOW = Path(sys.executable).with_name("dataflow")
CLANG = {
    "uninitialized": ("-fsyntax-only", "-Wuninitialized", "-Wconditional-uninitialized"),
    "dead_stores": ("--analyze", "--analyzer-no-default-checks", "-Xclang", "-analyzer-checker=deadcode.DeadStores"),
}


Warned = set[tuple[int, str]]  # each line with its variable


def by_clang(spec: str, source: Path, flag: str) -> Warned:
    words = ["clang", flag, *CLANG[spec], "-o", os.devnull, str(source)]
    said = subprocess.run(words, capture_output=True, text=True, check=True).stderr
    return {(int(line), name) for line, name in re.findall(r"(?m)^\S+:(\d+):\d+: warning: [^'\n]*'(\w+)'", said)}


def by_us(source: Path, flag: str) -> dict[str, Warned]:
    words = [str(DATAFLOW), "lint", ",".join(CLANG), str(source), "--format", "json", "--", flag]
    found: dict[str, Warned] = {spec: set() for spec in CLANG}
    for function in json.loads(subprocess.run(words, capture_output=True, text=True).stdout)["functions"]:
        for each in function["warnings"]:
            found[each["spec"]].add(
                (each["line"], re.findall(r"\w+", each["message"].removeprefix("the value stored in"))[0])
            )
    return found


def compared(ours: Warned, theirs: Warned) -> tuple[int, str, str]:
    """We give the first line of a statement, and clang that of the assignment, which may be the next."""
    theirs = {(line - 1, name) if (line - 1, name) in ours - theirs else (line, name) for line, name in theirs}
    only_theirs, only_ours = (
        ", ".join(f"{name} at {line}" for line, name in sorted(apart)) or "none"
        for apart in (theirs - ours, ours - theirs)
    )
    return len(ours & theirs), only_theirs, only_ours


def main() -> None:
    if not (shutil.which("clang") and Path("/usr/include/stb").is_dir()):
        print("Warnings are left out: they need Debian's clang and libstb-dev.")
        return
    agreement, times = [], []
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"PYTHONPYCACHEPREFIX": folder, "PYTHONDONTWRITEBYTECODE": ""}
        for name in HEADERS:
            # Both tools get the header as the main file, since clang's analyzer passes over included ones.
            source = Path(folder, f"stb_{name}.c")
            shutil.copyfile(f"/usr/include/stb/stb_{name}.h", source)
            flag = f"-DSTB_{name.upper()}_IMPLEMENTATION"
            for spec, ours in by_us(source, flag).items():
                agreement.append((f"stb_{name}", spec, *compared(ours, by_clang(spec, source, flag))))
            commands = [
                (3, DATAFLOW, "lint", ",".join(CLANG), source, "--", flag),
                (3, "clang", flag, "-w", "-O0", "-g", "-c", source, "-o", os.devnull),
                (1, DATAFLOW, "lint", "all", source, "--context", 1, "--", flag),
                (1, "clang", flag, "-w", "--analyze", source, "-o", os.devnull),
            ]
            two, compiling, every, analyzing = (
                min(cpu_seconds(*words, environment=environment, status=(0, 1)) for _ in range(runs))
                for runs, *words in commands
            )
            times.append((f"stb_{name}", two, compiling, two / compiling, every, analyzing))
    show("Warnings", ("Input", "Spec", "Both", "Only clang", "Only ours"), agreement)
    show("CPU seconds", ("Input", "The two specs", "clang -O0 -g -c", "Ratio", "all, --context 1", "--analyze"), times)


if __name__ == "__main__":
    main()
