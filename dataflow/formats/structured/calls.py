"""Lower calls, objects and arrays, and the library functions that slides use for input and output."""

import re

from dataflow.formats.structured.syntax import Routine, Variable
from dataflow.formats.structured.values import NULLS, Values
from dataflow.ir import Const, Expr, Operand
from dataflow.ir.operands import INDIRECT, NULL, walk
from dataflow.ir.operations import INTEGER

_PRINTS = ("print", "println", "puts", "System.out.println", "System.out.print")
_FORMATTED = ("printf", "System.out.printf")
_HALTS = ("exit", "abort", "System.exit")
_READS = ("input", "read")
_CONVERSION = re.compile(r"%[-+ 0-9.]*[hlz]*[a-zA-Z]")


def default_value(variable: Variable) -> Operand:
    """What a global or a field holds until it is assigned."""
    if variable.indirect or variable.type[:1].isupper():
        return NULL
    return Const(0.0 if variable.is_float else False if variable.type == "boolean" else 0)


def is_constant(node: Operand) -> bool:
    """Whether it is `null`, or literals and arithmetic on them."""
    parts = walk((node,))
    return node in NULLS or all(isinstance(p, Const) or (isinstance(p, Expr) and p.opcode.pure) for p in parts)


class Calls(Values):
    def effect(self, node: Operand) -> None:
        name = self._library_name(node.args[0]) if isinstance(node, Expr) and node.op == "apply" else ""
        if not isinstance(node, Expr) or name not in (*_PRINTS, *_FORMATTED, *_HALTS, "scanf"):
            return super().effect(node)
        args = node.args[1:]
        if name in _PRINTS:
            self.print(args)
        elif name in _FORMATTED:
            self.print(self._formatted(args))
        elif name in _HALTS:
            for argument in args:
                self.effect(argument)
            self.code.emit("halt")
        else:
            for pointer in args[1:]:
                is_address = isinstance(pointer, Expr) and pointer.op == "address"
                place = pointer.args[0] if isinstance(pointer, Expr) and is_address else Expr("load", (pointer,))
                self.effect(Expr("assign", (place, Expr("read", ()))))

    def initial(self, variable: Variable) -> Operand | None:
        """The value that a declaration gives. The braces of `struct P p = {1, 2}` fill its fields in order."""
        node = variable.initial
        if isinstance(node, Expr) and node.op == "array" and not variable.indirect:
            fields = self.program.fields(variable.type)
            if len(node.args) > len(fields):
                self.fail(f"{variable.name} is no array, and no struct with {len(node.args)} fields")
            values = [*node.args, *map(default_value, fields[len(node.args) :])]
            node = Expr("record", tuple(part for f, value in zip(fields, values) for part in (Const(f.name), value)))
        return None if node is None else self.floats.fitted(self.value(node), variable)

    def print(self, args: tuple[Operand, ...]) -> None:
        self.code.emit("print", *self.in_order([piece for argument in args for piece in _pieces(argument)]))

    def _formatted(self, args: tuple[Operand, ...]) -> tuple[Operand, ...]:
        """The words of the format, with the values in their places."""
        if not args or not isinstance(args[0], Const) or not isinstance(args[0].value, str):
            return args
        texts = _CONVERSION.split(args[0].value.replace("%%", "\0").replace("%n", "\n"))
        if len(texts) != len(args):
            self.fail(f"the format has places for {len(texts) - 1} values, but {len(args) - 1} are given")
        pieces: list[Operand] = []
        for position, text in enumerate(texts, 1):
            if text.strip():
                pieces.append(Const(text.strip().replace("\0", "%")))
            pieces += args[position : position + 1]
        return tuple(pieces)

    def _library_name(self, function: Operand) -> str:
        """`f` or `Math.max`, if it is nothing of the program's own."""
        match function:
            case str() if function not in self.program.routines and not self.scopes.is_variable(function):
                return function
            case Expr("dot", (owner, Const(name))) if (prefix := self._library_name(owner))[:1].isupper():
                return "" if prefix in self.program.classes else f"{prefix}.{name}"
        return ""

    def made(self, node: Expr) -> Operand:
        if node.op == "object":
            return self._object(node)
        if node.op == "array":
            return self._array(node)
        function, *args = node.args
        if name := self._library_name(function):
            return Expr("read", ()) if name in _READS and not args else Expr("call", tuple(self.in_order(args)), name)
        match function:
            case str() if function in self.program.routines and not self._is_hidden(function):
                return self._call(function, args, self.scopes.routine.owner, None)
            case Expr("dot", (str() as owner, Const(str() as name))) if self._is_class(owner):
                return self._call(name, args, owner, None)
            case Expr("dot", (str(), Const("nextInt" | "nextLong" as name))) if name not in self.program.routines:
                return Expr("read", ())
            case Expr("dot", (receiver, Const(str() as name))) if not self.dialect.records:
                return self._call(name, args, "", receiver)
            case Expr("load", (pointer,)) if self.dialect.typed:  # to C, `(*f)(x)` is `f(x)`
                function = pointer
        if isinstance(function, Const) or (isinstance(function, Expr) and function.op in INTEGER):
            self.fail("a number cannot be called; a product needs its `*`")
        return Expr("call", tuple(self.in_order([function, *args])), INDIRECT)

    def _is_class(self, name: str) -> bool:
        return name in self.program.classes and not self.scopes.is_variable(name)

    def _is_hidden(self, function: str) -> bool:
        """Whether a declared variable hides the function. Java keeps the two kinds of name apart."""
        own = self.scopes.find(function)
        return not self.dialect.java and own is not None and self.scopes.declared(own) is not None

    def _call(self, name: str, args: list[Operand], owner: str, receiver: Operand | None) -> Expr:
        """A call that may mean several methods, as one that is overridden does, calls an unknown function."""
        found = self.program.candidates(name, len(args), owner)
        if len(found) > 1 and not found[0].owner:
            lines = " and ".join(str(routine.span.line) for routine in found[:2])
            self.fail(f"{name} is defined at lines {lines}; rename one")
        if receiver is None and any(routine.has_this for routine in found):
            receiver = "this"
            found = self.program.candidates(name, len(args))
        if len(found) != 1:
            unknown = f"{name}.any" if found else name
            return Expr("call", tuple(self.in_order(args if receiver is None else [receiver, *args])), unknown)
        if receiver is not None and not found[0].has_this:
            self.effect(receiver)
        return self._passing(found[0], [receiver] if receiver is not None and found[0].has_this else [], args)

    def _passing(self, routine: Routine, receiver: list[Operand], args: list[Operand]) -> Expr:
        values = self.in_order([*receiver, *args])
        for position, param in zip(range(len(receiver), len(values)), routine.params):
            values[position] = self.floats.fitted(values[position], param)
        return Expr("call", tuple(values), self.program.function_names[routine])

    def _object(self, node: Expr) -> Operand:
        """A new object, with its fields set and its constructor run."""
        name, args = node.callee, list(node.args)
        fields = self.program.fields(name)
        constructors = [routine for routine in self.program.candidates(name, len(args), name) if routine.owner == name]
        if not (fields or constructors or (args and name != "Scanner")):
            return Expr("new", ())
        created = self.saved(Expr("new", ()))
        for field in fields:
            value = default_value(field) if field.initial is None else self._first_value(field, field.initial)
            self.code.emit("store", Expr("field", (created, Const(field.name))), value)
        if constructors or args:
            callee = self.program.function_names[constructors[0]] if len(constructors) == 1 else f"{name}.new"
            self.code.emit("call", *self.in_order(args, first=[created]), callee=callee)
        return created

    def _first_value(self, field: Variable, initial: Operand) -> Operand:
        """A field's own expression cannot be lowered here, in another function's names, unless it is a constant."""
        if is_constant(initial):
            return self.floats.fitted(self.value(initial), field)
        return Expr("call", (), f"{field.name}.initial")

    def _array(self, node: Expr) -> Operand:
        values = self.in_order(node.args)
        size = values.pop(0) if node.callee == "sized" else Const(len(values))
        created = self.saved(Expr("call", (size,), "calloc"))
        for index, value in enumerate(values):
            self.code.emit("store", created, Const(index), value)
        return created


def _pieces(node: Operand) -> list[Operand]:
    """Java's `"x = " + x` is printed as its parts."""
    if isinstance(node, Expr) and node.op == "add":
        left, right = map(_pieces, node.args)
        if any(isinstance(piece, Const) and isinstance(piece.value, str) for piece in (*left, *right)):
            pieces = (
                Const(p.value.strip()) if isinstance(p, Const) and isinstance(p.value, str) else p
                for p in (*left, *right)
            )
            return [piece for piece in pieces if piece != Const("")] or [Const("")]
    return [node]
