"""The small random programs that exercises are set on."""

import random
import re

_SIGNS = "+-*"


def random_exercise(rng: random.Random, variables: int, registers: int, copies: bool) -> str | None:
    """Straight code, or a loop, with about K values live. It has no inputs, and no write that is not read.

    It is written from the end back, so that what is live is known. None if the draw was a bad one.
    """
    names = list("abcdefghijkl"[:variables])
    length = variables + rng.randint(0, 3)
    results = rng.sample(names, 2)
    live, backward = set(results), [f"print {', '.join(results)}"]
    used, crowd = set(live), registers + rng.randint(0, 1)
    loop_end, loop_start = sorted(rng.sample(range(length + 1), 2)) if rng.random() < 0.5 else (-1, -1)
    counter = None  # nothing else in the loop writes it, so the loop ends
    for step in range(length + 1):
        if step == loop_end:
            counter = rng.choice(sorted(live))
            backward += [f"if {counter} < {rng.randint(10, 99)} goto L", f"{counter} = {counter} + 1"]
        if step == loop_start:
            backward.append("L:")
            counter = None
        if step == length:
            break
        if live == {counter}:
            return None
        live.remove(dest := rng.choice(sorted(live - {counter})))
        operands: list[str] = []
        for _ in range(1 if rng.random() < 0.3 else 2):
            fresh = [name for name in names if name not in used]
            dead = fresh if fresh and rng.random() < 0.7 else [name for name in names if name not in live]
            known = sorted(live.difference(operands))
            operands.append(rng.choice(dead if dead and (len(live) < crowd or not known) else known))
            live.add(operands[-1])
            used.add(operands[-1])
        if len(operands) == 1 and not (copies and operands != [dest]):
            operands.append(str(rng.randint(2, 9)))
        backward.append(f"{dest} = {f' {rng.choice(_SIGNS)} '.join(operands)}")
    if len(used) < variables:
        return None
    lines = [*(f"read {name}" for name in rng.sample(sorted(live), len(live))), *reversed(backward)]
    # Students expect a, b, c in the order in which they appear.
    order = dict(zip(dict.fromkeys(re.findall(r"\b[a-l]\b", "\n".join(lines))), names))
    indent = "  " if "L:" in lines else ""
    text = "".join(f"{line}\n" if line == "L:" else f"{indent}{line}\n" for line in lines)
    return re.sub(r"\b[a-l]\b", lambda name: order[name[0]], text)
