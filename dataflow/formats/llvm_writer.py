"""Write LLVM IR by editing the text that it came from, so that everything untouched survives.

The edits are those of mem2reg: instructions go, operands change, and phis arrive.
"""

import re

from dataflow.errors import UnsupportedError
from dataflow.formats.llvm_reader import LABEL, LOCAL, NAME, Origin, is_debug_record
from dataflow.ir import UNDEF, Function, Instruction, Operand, Program
from dataflow.ir.spelling import operand_text

_BLOCK_ADDRESS = re.compile(rf"(blockaddress\(@({NAME}), %)(\d+)")


def write(program: Program) -> str:
    origin = program.origin
    if not isinstance(origin, Origin):
        raise UnsupportedError("only a program that was read from LLVM IR can be written as LLVM IR")
    lines, done = [], 0
    numbers = {}
    for function in program:
        old = origin.functions[function.name]
        if function is not old:
            editor = _Editor(origin, old, function)
            lines += [*origin.lines[done : old.line], *editor.body()]
            done = origin.last_lines[old.line] - 1
            numbers[function.name] = editor.numbers

    def renumbered(found: re.Match[str]) -> str:
        return found[1] + numbers.get(found[2].strip('"'), {}).get(found[3], found[3])

    return _BLOCK_ADDRESS.sub(renumbered, "\n".join(lines + origin.lines[done:]))


class _Editor:
    def __init__(self, origin: Origin, old: Function, new: Function) -> None:
        self.origin, self.old, self.new = origin, old, new
        self.kept: dict[int, Instruction] = {}
        for instruction in new.instructions():
            self.kept.setdefault(instruction.line, instruction)
        names = [*new.params]
        for block in new.blocks:
            names += [block.name, *[i.dest for i in block.instructions if i.dest]]
        self.removed = {i.dest for i in old.instructions()} - {*names, None}
        self.numbers = {name: str(n) for n, name in enumerate(filter(str.isdigit, names))}
        self.jumps = {block.name: block.instructions[-1].targets for block in old.blocks}
        if list(self.jumps) != [block.name for block in new.blocks] or new.params != old.params:
            raise self.refusal()

    def refusal(self) -> UnsupportedError:
        message = f"this rewrite of {self.new.name} cannot be written as LLVM IR; only mem2reg's can"
        return UnsupportedError(message, self.new.file, self.new.line)

    def spelled(self, operand: Operand) -> str:
        if not isinstance(operand, str):
            return operand_text(operand)
        name = self.numbers.get(operand, operand)
        return f"%{name}" if re.fullmatch(r"\d+|[-a-zA-Z$._][-\w$.]*", name, re.ASCII) else f'%"{name}"'

    def edited(self, text: str, changes: dict[Operand, Operand]) -> str:
        def replace(found: re.Match[str]) -> str:
            name = found[1] and found[1].strip('"')
            if name in changes:
                return self.spelled(changes[name])
            return "%" + self.numbers[name] if name in self.numbers else found[0]

        return LOCAL.sub(replace, text)

    def phi(self, phi: Instruction, block: str) -> str:
        operands = dict(zip(phi.targets, phi.args))
        edges = [p for p in self.new.predecessors[block] for target in self.jumps[p] if target == block]
        pairs = ", ".join(f"[ {self.spelled(operands.get(p, UNDEF))}, {self.spelled(p)} ]" for p in edges)
        return f"  {self.spelled(str(phi.dest))} = phi {phi.type} {pairs}"

    def body(self) -> list[str]:
        source, last_lines = self.origin.lines, self.origin.last_lines
        originals = {i.line: i for i in reversed(list(self.old.instructions()))}
        blocks = {old.line: new for old, new in zip(self.old.blocks, self.new.blocks)}
        if any(i.op != "phi" and i.line not in originals for i in self.new.instructions()):
            raise self.refusal()
        lines = []
        line = self.old.line + 1
        while line < last_lines[self.old.line]:
            last = last_lines.get(line, line)
            text = source[line - 1] if last == line else "\n".join(source[line - 1 : last])
            if line in originals:
                if line in self.kept:
                    lines.append(self.edited(text, self.changes(originals[line], self.kept[line])))
            elif line in blocks and (label := LABEL.match(text)):
                name = self.numbers.get(label[1], label[1])
                lines.append(name + self.edited(text[label.end(1) :], {}))
                lines += [self.phi(phi, blocks[line].name) for phi in blocks[line].phis if not phi.line]
            elif not is_debug_record(text) or self.removed.isdisjoint(
                n.strip('"') for n in LOCAL.findall(text)
            ):
                lines.append(self.edited(text, {}))
            line = last + 1
        return lines

    def changes(self, old: Instruction, new: Instruction) -> dict[Operand, Operand]:
        if (old.op, old.dest, old.targets) != (new.op, new.dest, new.targets):
            raise self.refusal()
        return {} if old is new else {a: b for a, b in zip(old.args, new.args) if a != b}
