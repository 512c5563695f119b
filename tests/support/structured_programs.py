"""Random programs that are both structured programs and C. Each ends, and with -fwrapv has one meaning in C."""

import random


class Generator:
    """The names of its functions and globals start with `prefix`, so that many programs fit in one C file."""

    def __init__(self, seed, prefix=""):
        self.rng, self.prefix = random.Random(seed), prefix
        self.functions, self.labels = [], 0
        self.shared = f"{prefix}g"

    def program(self, functions=2, statements=6):
        lines = [f"long {self.shared} = {self.rng.randint(0, 9)};"]
        for number in range(functions):
            name = f"{self.prefix}f{number}"
            lines += [f"long {name}(long a, long b) {{", *self.body(statements // 2), "  return a + b - c;", "}"]
            self.functions = [*self.functions[-1:], name]
        start = ["  long a = 3, b = -2;", *self.body(statements)]
        end = f'  printf("%ld %ld %ld %ld\\n", a, b, c, {self.shared});'
        return "\n".join([*lines, f"int {self.prefix}main(void) {{", *start, end, "  return 0;", "}"]) + "\n"

    def body(self, statements):
        locals = ["  long c = 1, v[4] = {5, 6}, *p = &c;", "  struct pair r = {1, 2}, *q = &r;"]
        return [*locals, *(line for _ in range(statements) for line in self.statement(1, ""))]

    def value(self, depth=0):
        """It changes nothing, so the order of its operands does not matter."""
        rng, kind = self.rng, self.rng.random()
        if depth > 2 or kind < 0.3:
            return rng.choice([*"aabbc", self.shared, "*p", "r.x", "q->y", f"{rng.randint(0, 9)}L", "0x1FL", "010L"])
        left, right = self.value(depth + 1), self.value(depth + 1)
        if kind < 0.6:  # with no brackets, to try the precedence
            return f"{left} {rng.choice(['+', '-', '*', '&', '|', '^', '&&', '||'])} {right}"
        return rng.choice(
            [
                f"(({left}) {rng.choice(['<', '<=', '==', '!=', '>'])} ({right}))",
                f"(({left}) {rng.choice('/%')} ((({right}) & 7) + 1))",
                f"((long) ({left}) {rng.choice(['<<', '>>'])} (({right}) & 7))",
                f"{rng.choice('-!~')}({left})",
                f"({self.value(depth + 1)} ? {left} : {right})",
                f"v[({left}) & 3]",
            ]
        )

    def place(self):
        return self.rng.choice([*"aabbc", self.shared, "(*p)", "r.x", "q->y", "(*q).x", f"v[({self.value(2)}) & 3]"])

    def change(self):
        rng, place = self.rng, self.place()
        update = f"{place} {rng.choice(['=', '=', '+=', '-=', '*=', '^=', '|='])} {self.value()}"
        return rng.choice([update, update, f"{place}++", f"--{place}"])

    def test(self, depth=0):
        """Its effects are ordered by `&&`, `||`, `?:` and the comma."""
        rng, kind = self.rng, self.rng.random()
        if depth > 1 or kind < 0.5:
            return self.value(1)
        if kind < 0.6 and self.functions:
            return f"{rng.choice(self.functions)}({self.value(2)}, {self.value(2)}) % 2"
        if kind < 0.75:
            return f"(({self.change()}) & 1)"
        first, second = self.test(depth + 1), self.test(depth + 1)
        return rng.choice(
            [
                f"({first}) && ({second})",
                f"({first}) || ({second})",
                f"(({first}) ? ({second}) : {self.value(2)})",
                f"({self.change()}, {second})",
            ]
        )

    def block(self, depth, inside):
        statements = range(self.rng.randint(0, 3))
        return [line for _ in statements for line in self.statement(depth + 1, inside)]

    def statement(self, depth, inside):
        """`inside` is "loop", "switch" or nothing."""
        rng, pad = self.rng, "  " * depth
        kinds = ["change"] * 4 + ["print"] * 3 + ["chain", "index", "shadow", "leave"]
        kind = rng.choice(kinds + (["if", "if", "else", "for", "while", "do", "switch", "goto"] if depth < 4 else []))
        counter = f"i{depth}"
        match kind:
            case "change":
                return [f"{pad}{self.change()};"]
            case "print":
                return [f'{pad}printf("%ld\\n", (long) ({self.test()}));']
            case "chain":
                return [
                    pad + rng.choice(["a = b = c + 1;", "a = b++ * 2;", "b = ++a - c;", "a = v[1]++;", "p = &v[2];"])
                ]
            case "index":
                return [pad + rng.choice(["v[a++ & 3] += b;", "v[--b & 3] = a;", "a = *(v + (b & 3));", "p = &r.y;"])]
            case "shadow":
                return [f"{pad}{{ long a = b + 1;", *self.block(depth, inside), f"{pad}}}"]
            case "leave":
                ways = {"loop": ["break", "continue"], "switch": ["break"], "": ["a++"]}[inside]
                return [f"{pad}if ({self.test()}) {rng.choice(ways)};"]
            case "if":
                return [f"{pad}if ({self.test()}) {{", *self.block(depth, inside), f"{pad}}}"]
            case "else":
                middle = rng.choice(["} else {", f"}} else if ({self.test()}) {{", "} else if (a) b++; else {"])
                arms = self.block(depth, inside), self.block(depth, inside)
                return [f"{pad}if ({self.test()}) {{", *arms[0], pad + middle, *arms[1], f"{pad}}}"]
            case "for":
                head = f"for (int {counter} = 0; {counter} < {rng.randint(0, 3)}; {counter}++, b--)"
                return [f"{pad}{head} {{", *self.block(depth, "loop"), f"{pad}}}"]
            case "while":
                head = f"int {counter} = 3; while ({counter}-- > 0 && ({self.test()}))"
                return [f"{pad}{{ {head} {{", *self.block(depth, "loop"), f"{pad}}} }}"]
            case "do":
                return [
                    f"{pad}{{ int {counter} = 0; do {{",
                    *self.block(depth, "loop"),
                    f"{pad}}} while (++{counter} < 2); }}",
                ]
            case "goto":
                self.labels += 1
                label = f"out{self.labels}"
                return [f"{pad}if ({self.test()}) goto {label};", *self.block(depth, inside), f"{pad}{label}: ;"]
        lines = [f"{pad}switch (({self.test()}) & 3) {{"]
        for case in rng.sample(["case 0", "case 1", "case 2", "default"], rng.randint(0, 4)):
            lines += [
                f"{pad}{case}: ;",
                *self.block(depth, inside or "switch"),
                *[f"{pad}  break;"][: rng.randint(0, 1)],
            ]
        return [*lines, f"{pad}}}"]


PRELUDE = "#include <stdio.h>\nstruct pair { long x; long y; };\n"
