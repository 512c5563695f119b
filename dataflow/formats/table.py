"""The program formats. A row names its reader and writer, which are imported when they are first used."""

from attrs import frozen


@frozen
class Format:
    """`reader` and `writer` are `module:function`, for `read(text, file, **options)` and `write(program)`."""

    title: str
    extensions: tuple[str, ...]  # of two rows with one extension, it means the first
    reader: str
    writer: str = ""  # with none, its programs are shown as three-address code
    options: tuple[str, ...] = ()  # the keyword arguments that its reader takes
    converts: bool = True  # whether its programs can be written in other formats, and theirs in this one
    claims: str = ""  # a pattern for text that is read in this format when it is not three-address code
    opening: str = ""  # a pattern for how its first function starts, only to explain an error
    statement: str = "builtins:str"  # as `module:function`, what gives the text of one instruction in a report
    for_tools: str = "tac"  # the format in which a user's allocator gets its functions, if they are no machine code

    @property
    def extension(self) -> str:
        return self.extensions[0]


# What only a structured program has, outside its comments.
_STRUCTURED = r"""(?mix) ^(?:(?!\#|//).)*? (?:
      \b(?:while|switch|repeat)\b | \bfor\s*\( | \bif\b(?!.{0,200}\b(?:go\s*to|jump|jmp)\b)
    | \b(?:var|int|long|void|bool|boolean|char|float|double|class|struct|output|alloc|new|begin)[\s*]+\w
    | \[[^\[\]\n]*(?::=|←) | /\* | -> | ^\s*\w+\s*\([^()\n]*\)\s*\{ )"""

FORMATS = {
    "tac": Format(
        "three-address code", (".tac",), "dataflow.formats.tac.reader:read", "dataflow.formats.tac.writer:write"
    ),
    "structured": Format(
        "structured programs",
        (".while", ".imp", ".tip", ".java"),
        "dataflow.formats.structured.reader:read",
        "dataflow.formats.tac.writer:write",
        claims=_STRUCTURED,
    ),
    "bril": Format(
        "Bril",
        (".bril",),
        "dataflow.formats.bril.text:read",
        "dataflow.formats.bril.writer:write_text",
        statement="dataflow.formats.bril.writer:statement_text",
        for_tools="json",
        opening=r"(?m)^@[\w.]+ *(\([^(\n]*\))? *(: *[\w<>]+ *)?\{",
    ),
    "json": Format(
        "Bril's JSON",
        (".json",),
        "dataflow.formats.bril.reader:read",
        "dataflow.formats.bril.writer:write_json",
        opening=r'\A\s*\{\s*"functions"',
    ),
    "llvm": Format(
        "LLVM IR",
        (".ll",),
        "dataflow.formats.llvm.reader:read",
        "dataflow.formats.llvm.writer:write",
        converts=False,
        opening=r"(?m)^define .*@",
    ),
    "c": Format(
        "C", (".c", ".h"), "dataflow.formats.c.reader:read", options=("flags",), opening=r'(?m)^#\s*include\s*[<"]'
    ),
    "lifted": Format("LLVM IR lifted to C", (".ll",), "dataflow.formats.c.reader:lift"),
    "assembly": Format(
        "assembly",
        (".s", ".asm"),
        "dataflow.formats.assembly.reader:read",
        "alloc.targets.assembly.writer:write",
        options=("machine",),
        converts=False,
    ),
    "iloc": Format(
        "ILOC",
        (".iloc", ".i"),
        "dataflow.formats.iloc.reader:read",
        "dataflow.formats.iloc.writer:write",
        converts=False,
        claims=r"(?m)^[ \t]*loadI\s.*=>",
    ),
    "mir": Format(
        "LLVM MIR",
        (".mir",),
        "dataflow.formats.mir.reader:read",
        "dataflow.formats.mir.writer:write",
        converts=False,
        opening=r"(?m)^body: +\|",
    ),
    "plain": Format(
        "the plain JSON form",
        (".json",),
        "dataflow.formats.plain.reader:read",
        "dataflow.formats.plain.writer:write",
        options=("machine",),
        converts=False,
        opening=r'"blocks"\s*:',
    ),
}
