"""Large generated functions with loops nested up to four deep."""

import random


def nested_loops(size: int, scoped: bool, seed: int = 0) -> str:
    """If `scoped`, a variable lives in the block that declares it. Otherwise any of size/10 may be used anywhere."""
    rng = random.Random(seed)
    scopes = [[f"g{n}" for n in range(8 if scoped else size // 10)]]
    lines = [f"{name} = {n}" for n, name in enumerate(scopes[0])]

    def visible() -> str:
        return rng.choice(rng.choice([scope for scope in scopes if scope]))

    def straight() -> None:
        for _ in range(rng.randint(3, 9)):
            value = f"{visible()} {rng.choice('+-*')} {visible()}"
            if scoped and len(scopes) > 1 and len(scopes[-1]) < 5 and rng.random() < 0.6:
                scopes[-1].append(f"v{len(lines)}")
                lines.append(f"{scopes[-1][-1]} = {value}")
            else:
                lines.append(f"{visible()} = {value}")

    def region() -> None:
        label, is_loop = f"L{len(lines)}", rng.random() < 0.5
        lines.append(f"{label}h: if {visible()} < {visible()} goto {label}x")
        scopes.append([])
        straight()
        while len(scopes) <= 4 and len(lines) < size and rng.random() < 0.5:
            region()
            straight()
        scopes.pop()
        lines.append(f"goto {label}h" if is_loop else f"print {visible()}")
        lines.append(f"{label}x: {visible()} = {visible()}")

    while len(lines) < size:
        region()
    return "\n".join([*lines, f"return {visible()}"])
