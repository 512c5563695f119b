"""Reading structured programs: ten times the lines should take about ten times as long.

python -m benchmarks.reading
"""

import gc
import time
from collections.abc import Callable

import dataflow

SIZES = (1_000, 10_000)
REPEATS = 3
# Each makes a piece of five lines.
SHAPES: dict[str, tuple[str, Callable[[int], str], str]] = {
    "WHILE, labeled": (
        "",
        lambda n: f"[x := a + {n}]{3 * n};\nwhile [x > 1]{3 * n + 1} do\n  [x := x - y{n}]{3 * n + 2}\nod;\nskip;\n",
        "",
    ),
    "WHILE, no closers": ("", lambda n: f"if x > {n} then\n  y := y + 1\nelse\n  y := 0;\nif y = 1 then skip;\n", ""),
    "C, one function": (
        "int main() {\n",
        lambda n: f"int v{n} = {n};\nfor (int i = 0; i < v{n}; i++) {{\n  int t;\n  a[i++] = t && v{n}--;\n}}\n",
        "}\n",
    ),
    "C, one switch": ("switch (x) {\n", lambda n: f"case {n}:\n  y = {n};\n  if (y)\n    break;\n  y++;\n", "}\n"),
    "C, else if": ("if (x) {\n", lambda n: f"}} else if (x == {n}) {{\n  y = 1;\n  z = y;\n  y++;\n  f(z);\n", "}\n"),
    "C, functions and globals": ("", lambda n: f"int g{n};\nint f{n}(int a) {{\n  g{n}++;\n  return a;\n}}\n", ""),
    "TIP, functions": ("", lambda n: f"f{n}(p) {{\n  var x;\n  x = alloc {{a: *p}};\n  return f0(x);\n}}\n", ""),
}


def seconds(text: str, times: int) -> float:
    """The mean CPU time of a reading."""
    gc.collect()
    start = time.process_time()
    for _ in range(times):
        dataflow.parse(text, "structured")
    return (time.process_time() - start) / times


def main() -> None:
    gc.set_threshold(100_000)  # as the commands do
    print("| Shape | 1,000 lines | 10,000 lines | Ratio |\n|---|---|---|---|")
    for name, (opening, piece, closing) in SHAPES.items():
        short, long = (opening + "".join(map(piece, range(lines // 5))) + closing for lines in SIZES)
        # Taking turns, for equally long, lets both sizes meet the same load on the machine.
        smalls, larges = zip(*((seconds(short, 10), seconds(long, 1)) for _ in range(REPEATS)))
        small, large = min(smalls), min(larges)
        print(f"| {name} | {small:.3f} s | {large:.2f} s | {large / small:.1f} |")


if __name__ == "__main__":
    main()
