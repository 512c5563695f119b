"""Random programs that trip up an optimizer: traps, calls, pointers, short circuits and truth values."""

import random

import dataflow

HELPERS = """
func noisy(v) {
  print 100, v
  return v + 1
}
func bump(q) {
  *q = *q + 1
  return 2
}
"""
SIGNS = ["+", "+", "-", "*", "/", "%", "<", "<=", ">", ">=", "==", "!=", "&&", "||", "&", ">>"]


def tricky_program(seed):
    """`main(a, b)` always ends, though maybe in a trap. A small pool of expressions makes repeats likely."""
    rng = random.Random(seed)
    names, pointers, blocks = ["a", "b", "c", "d", "e"], seed % 3 == 0, rng.randint(2, 6)

    def atom():
        return rng.choice(names) if rng.random() < 0.75 else str(rng.randint(-2, 5))

    pool = [f"({atom()} {rng.choice(SIGNS)} {atom()})" for _ in range(3)]

    def expression(depth=0):
        kind = rng.random()
        if kind < 0.45:
            return rng.choice(pool)
        if kind < 0.7 or depth > 1:
            return atom()
        if kind < 0.76:
            return rng.choice(["bump(p)", "(*p)"] if pointers else [f"noisy({expression(depth + 1)})"])
        if kind < 0.8:
            return f"({expression(depth + 1)} ? {expression(depth + 1)} : {expression(depth + 1)})"
        if kind < 0.84:
            return f"({rng.choice('!-')}({expression(depth + 1)}))"
        return f"({expression(depth + 1)} {rng.choice(SIGNS)} {expression(depth + 1)})"

    lines = ["fuel = 5", *(f"{name} = {rng.randint(-2, 6)}" for name in names[2:])]
    lines += [f"p = &{rng.choice(names)}"] * pointers
    for block in range(1, blocks + 1):
        lines.append(f"L{block}:")
        for _ in range(rng.randint(0, 4)):
            kind = rng.random()
            place = "print" if kind < 0.2 else "*p =" if kind < 0.3 and pointers else f"{rng.choice(names)} ="
            lines.append(f"{place} {expression()}")
        target = rng.randint(1, blocks)
        if target <= block:
            lines += ["fuel = fuel - 1", f"if fuel > 0 goto L{target}"]
        else:
            sign = rng.choice(["<", "<=", ">", ">=", "==", "!="])
            test = rng.choice([expression(), f"{atom()} {sign} {atom()}"])
            lines.append(f"{rng.choice(['if', 'ifFalse'])} {test} goto L{target}")
    lines.append(f"print {', '.join(rng.sample(names, 2))}")
    words = "booleans: words\n" * (seed % 2)
    return dataflow.parse(words + "func main(a, b) {\n" + "\n".join(lines) + "\n}" + HELPERS)
