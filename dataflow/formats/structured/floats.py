"""The IR's `add` and `lt` are on integers, so arithmetic on what was declared `float` or `double` is told apart."""

from dataflow.formats.structured.names import Scopes
from dataflow.formats.structured.syntax import Variable
from dataflow.ir import Const, Expr, Operand

_ARITHMETIC = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv"}
_COUNTERPARTS = _ARITHMETIC | {"eq": "feq", "lt": "flt", "le": "fle", "gt": "fgt", "ge": "fge"}
_INTEGERS = ("int", "long", "short", "char", "byte")


class Floats:
    def __init__(self, scopes: Scopes) -> None:
        self.scopes = scopes
        self.temporaries: set[str] = set()  # those that hold floats

    def is_float(self, value: Operand) -> bool:
        match value:
            case Const(number):
                return isinstance(number, float)
            case str():
                declared = self.scopes.declared(value)
                return value in self.temporaries or bool(declared and declared.is_float and not declared.indirect)
            case Expr("load", (str() as pointer, *_)):
                declared = self.scopes.declared(pointer)
                return bool(declared and declared.is_float)
            case Expr("member", (_, Const(name))) | Expr("load", (Expr("field", (_, Const(name))),)):
                return name in self.scopes.program.float_fields
            case Expr("select", (_, yes, no)):
                return self.is_float(yes) or self.is_float(no)
            case Expr("call", callee=callee):
                return callee in self.scopes.program.float_functions
        return isinstance(value, Expr) and value.op in _ARITHMETIC.values()

    def operation(self, node: Expr) -> Expr:
        if not (node.op in _COUNTERPARTS or node.op in ("ne", "neg")) or not any(map(self.is_float, node.args)):
            return node
        if node.op == "neg":
            return Expr("fmul", (Const(-1.0), *node.args))
        return Expr("not", (Expr("feq", node.args),)) if node.op == "ne" else Expr(_COUNTERPARTS[node.op], node.args)

    def converted(self, value: Operand, kind: str) -> Operand:
        """The value as an `int` or a `float`."""
        if self.is_float(value) == (kind == "float"):
            return value
        if kind == "int":
            return Expr("fptosi", (value,))
        if isinstance(value, Const) and isinstance(value.value, int):
            return Const(float(value.value))
        return Expr("fadd", (value, Const(0.0)))

    def fitted(self, value: Operand, variable: Variable | None) -> Operand:
        """The value as the variable holds it."""
        if variable is None or variable.indirect or not (variable.is_float or variable.type in _INTEGERS):
            return value
        return self.converted(value, "float" if variable.is_float else "int")
