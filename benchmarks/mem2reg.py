"""Time `dataflow mem2reg` beside `opt -passes=mem2reg`, both as whole processes."""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HEADERS = ("image", "truetype", "image_write", "sprintf")
RUNS = 7


def seconds(*words: object) -> float:
    start = time.perf_counter()
    subprocess.run([*map(str, words)], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def counts(path: Path) -> str:
    text = path.read_text(encoding="utf-8")
    return " / ".join(str(text.count(f" = {op} ")) for op in ("alloca", "phi", "load"))


def main() -> None:
    if not (shutil.which("clang") and shutil.which("opt") and Path("/usr/include/stb").is_dir()):
        print("mem2reg is left out: it needs Debian's clang, llvm and libstb-dev.")
        return
    dataflow = Path(sys.executable).with_name("dataflow")
    print("### mem2reg\n")
    print("| Input | Lines | Ours, s | opt, s | Ratio | alloca / phi / load, ours | opt |")
    print("|---|--:|--:|--:|--:|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        source, ours, theirs = (Path(folder, name) for name in ("in.ll", "ours.ll", "theirs.ll"))
        for name in HEADERS:
            flags = f"-w -S -emit-llvm -O0 -Xclang -disable-O0-optnone -DSTB_{name.upper()}_IMPLEMENTATION -x c"
            seconds("clang", *flags.split(), f"/usr/include/stb/stb_{name}.h", "-o", source)
            runs = [
                (
                    seconds(dataflow, "mem2reg", source, "-o", ours),
                    seconds("opt", "-S", "-passes=mem2reg", source, "-o", theirs),
                )
                for _ in range(RUNS)
            ]
            our_best, their_best = map(min, zip(*runs))
            lines = source.read_text(encoding="utf-8").count("\n")
            times = f"{our_best:.2f} | {their_best:.3f} | {our_best / their_best:.1f}"
            print(f"| stb_{name} | {lines:,} | {times} | {counts(ours)} | {counts(theirs)} |")
