"""Allocated code with one small mistake."""

from attrs import evolve


def broken(function, rng, places=None):
    """With one place changed, or one copy dropped."""
    block = rng.choice([block for block in function.blocks if block.instructions])
    code, n = list(block.instructions), rng.randrange(len(block.instructions))
    place = rng.choice(places or [name for name in function.variables if name[0] == "r"] or ["r0"])
    if code[n].op == "id" and rng.random() < 0.5:
        del code[n]
    elif code[n].dest and rng.random() < 0.5:
        code[n] = evolve(code[n], dest=place)
    else:
        victim = rng.choice(code[n].uses or ("",))
        code[n] = code[n].reading(lambda name: place if name == victim else name)
    return function.holding(block.holding(code) if other is block else other for other in function.blocks)
