"""Random C programs that mix every integer type and have no undefined behavior under -fwrapv, and a native run."""

import random
import shutil
import subprocess

import pytest

CLANGS = [name for name in ("clang-14", "clang-19") if shutil.which(name)] or ["clang"]
needs_clang = pytest.mark.skipif(not shutil.which(CLANGS[0]), reason="clang is not installed")
TYPES = ["_Bool", "signed char", "unsigned char", "short", "unsigned short", "int", "unsigned", "long", "unsigned long"]
_NUMBERS = ["0", "1", "2", "3", "7", "-1", "-5", "100", "127", "128", "255", "-128", "32767", "65535", "2147483647",
            "2147483648u", "4294967295u", "-2147483647", "9223372036854775807l", "18446744073709551615ul"]  # fmt: skip
_OPERATORS = ["+", "-", "*", "+", "-", "&", "|", "^", "<", "<=", ">", ">=", "==", "!=", "&&", "||"]


def native_output(path, folder, *flags, clang=CLANGS[0]):
    program = folder / "native"
    subprocess.run([clang, "-w", *flags, str(path), "-o", str(program), "-lm"], check=True)
    return subprocess.run([program], capture_output=True, text=True, check=True, timeout=60).stdout.splitlines()


def random_c(seed, functions=10):
    """Each function is called twice, and ends by printing `function variable value` for each of its variables."""
    rng = random.Random(seed)
    bodies = [_function(rng, f"f{number}") for number in range(functions)]
    calls = [f"f{n}({rng.choice(_NUMBERS)}, {rng.choice(_NUMBERS)});" for n in range(functions) for _ in range(2)]
    return "\n".join(["int printf(const char *, ...);", *bodies, "int main(void) {", *calls, "}", ""])


def _function(rng, name):
    names = list("abcde")
    types = {variable: rng.choice(TYPES) for variable in names}

    def expression(depth, among=names):
        kind = rng.randrange(12) if depth else rng.randrange(3)
        if kind < 3:
            return rng.choice(among) if kind else f"({rng.choice(_NUMBERS)})"
        a, b = expression(depth - 1, among), expression(depth - 1, among)
        forms = {
            3: f"({rng.choice(TYPES)}){a}",
            4: f"({rng.choice('-~!')}{a})",
            5: f"({a} {rng.choice('/%')} (({b} & 15) + 1))",
            6: f"({a} {rng.choice(['<<', '>>'])} ({b} & 15))",
            7: f"({expression(depth - 1, among)} ? {a} : {b})",
        }
        return forms.get(kind) or f"({a} {rng.choice(_OPERATORS)} {b})"

    def test():
        simple = f"{rng.choice(names)} {rng.choice(_OPERATORS[8:14])} {expression(0)}"
        return rng.choice([simple, simple, expression(2)])

    def statement(depth):
        x, y, *others = rng.sample(names, len(names))
        kind = rng.randrange(10 if depth else 6)
        if kind < 6:
            return [
                f"{x} = {expression(2)};",
                f"{x} = {expression(1)};",
                f"{x} {rng.choice('+-*&|^')}= {expression(1)};",
                f"{x} = {rng.choice([f'{y}++', f'--{y}'])} + {expression(1, others)};",
                f"{x} = {y} = {expression(1, others)};",
                f"{x}{rng.choice(['++', '--'])};",
            ][kind]
        first, second = statement(depth - 1), statement(depth - 1)
        return [
            f"if ({test()}) {{\n{first}\n}} else {{\n{second}\n}}",
            f"if (({x} = {expression(1, others)}) > {y}) {{\n{first}\n}}",
            f"for ({rng.choice(TYPES[1:])} i = 0; i < 3 && {test()}; i++) {{\n{first}\n{second}\n}}",
            f"switch ({x} + 0) {{\ncase 1: {first}\ncase -1: break;\ndefault: {second}\n}}",
        ][kind - 6]

    lines = [f"void {name}({types['a']} a, {types['b']} b) {{"]
    lines += [f"{types[variable]} {variable} = {rng.choice(_NUMBERS)};" for variable in names[2:]]
    lines += [statement(2) for _ in range(5)]
    for variable in names:
        form = '%lu\\n", (unsigned long)' if "unsigned" in types[variable] else '%ld\\n", (long)'
        lines.append(f'printf("{name} {variable} {form}{variable});')
    return "\n".join([*lines, "}"])
