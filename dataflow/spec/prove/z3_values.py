"""The lattices and formulas of a value spec in Z3: the twin of `domains` and `value_compiler`."""

from collections.abc import Mapping
from functools import cache, reduce
from typing import Any

from dataflow.engine.lattices import ANY, UNSET
from dataflow.spec.compile.value_compiler import ARITHMETIC, arity
from dataflow.spec.language.domains import Finite, Intervals, UnboundedIntervals, Value, bounds
from dataflow.spec.language.terms import CONDITION, Term
from dataflow.spec.language.value_spec import ValueSpec
from dataflow.spec.prove.z3_numbers import Integers

Symbolic = tuple[Any, ...]  # a lattice value, as one or two of Z3's terms


class Encoding:
    def __init__(self, spec: ValueSpec, numbers: Integers) -> None:
        self.spec, self.numbers, self.z3 = spec, numbers, numbers.z3

    def element(self, value: Value) -> Symbolic:
        raise NotImplementedError

    def variable(self, name: str) -> Symbolic:
        """Any element but `unset`, which the engine never hands to a formula."""
        raise NotImplementedError

    def read(self, model: Any, value: Symbolic) -> Value:
        raise NotImplementedError

    def contains(self, value: Symbolic, n: Any) -> Any:
        raise NotImplementedError

    def within(self, a: Symbolic, b: Symbolic) -> Any:
        """Whether `a` stands for no more integers than `b`, and so lies at or above it."""
        raise NotImplementedError

    def meet(self, a: Symbolic, b: Symbolic) -> Symbolic:
        raise NotImplementedError

    def call(self, function: str, args: list[Any], op: str) -> Any:
        """`abstract`, `span`, `lo`, `hi` or `fold`."""
        raise NotImplementedError

    def same(self, a: Symbolic, b: Symbolic) -> Any:
        return self.z3.And([self.numbers.apply("==", x, y) for x, y in zip(a, b)])

    def choose(self, test: Any, yes: Any, no: Any) -> Any:
        if isinstance(yes, tuple):
            return tuple(self.numbers.choose(test, x, y) for x, y in zip(yes, no))
        return self.numbers.choose(test, yes, no)

    def extreme(self, function: str, *args: Any) -> Any:
        sign = "<=" if function == "min" else ">="
        return reduce(lambda a, b: self.choose(self.numbers.apply(sign, a, b), a, b), args)

    def formula(self, term: Term, words: Mapping[str, Any], op: str = "") -> Any:
        z3, numbers = self.z3, self.numbers

        @cache
        def encode(term: Term) -> Any:
            args = [encode(a) for a in term.args]
            match term.op:
                case "word":
                    return words[term.detail]
                case "number":
                    return numbers.number(term.detail)
                case "element":
                    return self.element(term.detail)
                case "==" if term.args[0].type == CONDITION:
                    return args[0] == args[1]
                case "if":
                    return z3.If(*args) if term.type == CONDITION else self.choose(*args)
                case "and" | "or":
                    return args[0] if len(args) == 1 else (z3.And if term.op == "and" else z3.Or)(args)
                case "not":
                    return z3.Not(*args)
                case "same":
                    return self.same(*args)
                case "min" | "max":
                    return self.extreme(term.op, *args)
            return numbers.apply(term.op, *args) if term.op in ARITHMETIC else self.call(term.op, args, op)

        return encode(term)


class Numbered(Encoding):
    """An element of a finite lattice is its position in `descending`."""

    def __init__(self, spec: ValueSpec, numbers: Integers, domain: Finite) -> None:
        super().__init__(spec, numbers)
        self.domain = domain
        self.codes = {x: (numbers.number(n),) for n, x in enumerate(domain.descending)}
        self.equalities: dict[tuple[int, Value], Any] = {}

    def element(self, value: Value) -> Symbolic:
        return self.codes[value]

    def _is(self, value: Symbolic, element: Value) -> Any:
        key = value[0].get_id(), element
        if key not in self.equalities:
            self.equalities[key] = value, self.same(value, self.codes[element])  # keeps the id in use
        return self.equalities[key][1]

    def _first(self, tests: Mapping[Value, Any]) -> Symbolic:
        found = self.codes[ANY]
        for element in reversed(self.domain.descending[:-1]):
            found = self.choose(tests[element], self.codes[element], found)
        return found

    def _covered(self, value: Symbolic, lower: Value) -> Any:
        return self.z3.Or([self._is(value, x) for x in self.codes if lower in self.domain.below[x]])

    def means(self, element: Value, n: Any) -> Any:
        if isinstance(element, str):
            return self.formula(self.spec.meanings[element], {"n": n})
        return self.z3.BoolVal(element is ANY, self.numbers.context)

    def variable(self, name: str) -> Symbolic:
        value = (self.numbers.variable(name),)
        self.numbers.axioms.append(self.z3.Or([self._is(value, x) for x in self.codes if x is not UNSET]))
        return value

    def read(self, model: Any, value: Symbolic) -> Value:
        return self.domain.descending[self.numbers.read(model, value[0])]

    def contains(self, value: Symbolic, n: Any) -> Any:
        return self.z3.Or([self.z3.And(self._is(value, x), self.means(x, n)) for x in self.codes])

    def within(self, a: Symbolic, b: Symbolic) -> Any:
        return self.z3.Or([self.z3.And(self._is(b, x), self._covered(a, x)) for x in self.codes])

    def meet(self, a: Symbolic, b: Symbolic) -> Symbolic:
        return self._first({x: self.z3.And(self._covered(a, x), self._covered(b, x)) for x in self.codes})

    def call(self, function: str, args: list[Any], op: str) -> Any:
        return self._first({x: self.means(x, args[0]) for x in self.codes})  # `abstract`


class Bounded(Encoding):
    """A constant or an interval is its two bounds, as `bounds` gives them."""

    def __init__(self, spec: ValueSpec, numbers: Integers, domain: Intervals) -> None:
        super().__init__(spec, numbers)
        self.domain, self.constants = domain, spec.values == "constants"
        self.any, self.unset = (numbers.min, numbers.max), (numbers.max, numbers.min)

    def element(self, value: Value) -> Symbolic:
        return tuple(map(self.numbers.number, bounds(value)))

    def variable(self, name: str) -> Symbolic:
        lo, hi = value = self.numbers.variable(f"{name}.lo"), self.numbers.variable(f"{name}.hi")
        proper = self.z3.Or(lo == hi, self.same(value, self.any)) if self.constants else lo <= hi
        self.numbers.axioms.append(proper)
        if isinstance(self.domain, UnboundedIntervals):
            self.numbers.axioms.append(self.same(value, self._saturated(lo, hi)))
        return value

    def read(self, model: Any, value: Symbolic) -> Value:
        return self.domain.span(*(self.numbers.read(model, bound) for bound in value))

    def contains(self, value: Symbolic, n: Any) -> Any:
        return self.numbers.within(value[0], n, value[1])

    def within(self, a: Symbolic, b: Symbolic) -> Any:
        return self.z3.And(self.numbers.apply("<=", b[0], a[0]), self.numbers.apply("<=", a[1], b[1]))

    def meet(self, a: Symbolic, b: Symbolic) -> Symbolic:
        return self.span(self.extreme("min", a[0], b[0]), self.extreme("max", a[1], b[1]))

    def span(self, lo: Any, hi: Any) -> Symbolic:
        numbers = self.numbers
        proper = [numbers.apply("<=", numbers.min, lo), numbers.apply("<=", hi, numbers.max)]
        proper += [numbers.apply("==", lo, hi)] if self.constants else []
        some = self.choose(self.z3.And(proper), (lo, hi), self.any)
        if isinstance(self.domain, UnboundedIntervals):
            some = self._saturated(lo, hi)
        found: Symbolic = self.choose(numbers.apply(">", lo, hi), self.unset, some)
        return found

    def _saturated(self, lo: Any, hi: Any) -> Symbolic:
        numbers, near = self.numbers, UnboundedIntervals.NEAR
        lo, hi = (self.extreme("min", self.extreme("max", end, numbers.min), numbers.max) for end in (lo, hi))
        low = self.choose(numbers.apply("<=", lo, numbers.number(-near)), numbers.min, lo)
        high = self.choose(numbers.apply(">=", hi, numbers.number(near)), numbers.max, hi)
        found: Symbolic = self.choose(numbers.apply("<", lo, hi), (low, high), (lo, hi))
        return found

    def call(self, function: str, args: list[Any], op: str) -> Any:
        if function in ("lo", "hi"):
            lo, hi = args[0]
            return lo if function == "lo" else hi
        if function != "fold":
            return self.span(args[0], args[-1])
        numbers, operands = self.numbers, args[: arity(op)]
        exact, safe = numbers.operation(op, operands[0][0], operands[-1][0])
        known = self.z3.And(safe, *(numbers.apply("==", lo, hi) for lo, hi in operands))
        return self.choose(known, (numbers.wrap(exact),) * 2, self.any)


def encoding_of(spec: ValueSpec, numbers: Integers) -> Encoding:
    if isinstance(spec.domain, Finite):
        return Numbered(spec, numbers, spec.domain)
    assert isinstance(spec.domain, Intervals)
    return Bounded(spec, numbers, spec.domain)
