"""What LLVM's RISC-V back end knows and MIR does not say."""

import re

from dataflow.formats.mir.documents import Document

INTEGERS = tuple(f"x{n}" for n in range(32))
FLOATS = tuple(f"f{n}" for n in range(32))
ALWAYS_RESERVED = frozenset(("x0", "x2", "x3", "x4"))
ZERO, RETURN_ADDRESS, FRAME_POINTER, BASE_POINTER = "x0", "x1", "x8", "x9"
_CALLEE_SAVED = frozenset(f"{bank}{n}" for bank in "xf" for n in (8, 9, *range(18, 28)))
CALLER_SAVED = frozenset(INTEGERS + FLOATS) - _CALLEE_SAVED - ALWAYS_RESERVED
STACK_ALIGNMENT = 16
CALL_MASKS = ("csr_ilp32d_lp64d", "csr_ilp32f_lp64f", "csr_ilp32_lp64")  # they differ only in the float registers

# By register class: the class or subclass of the machine. Only indirect jumps need theirs, so others may use any.
CLASSES = {
    **dict.fromkeys(("gpr", "gprnox0", "gprnox0x2", "gprjalr", "gprtc"), "int"),
    **dict.fromkeys(("fpr16", "fpr32", "fpr64"), "float"),
    "gprc": "gprc",
}
TARGET_CLASSES = {"PseudoCALLIndirect": "gprjalr", "PseudoBRIND": "gprjalr", "PseudoTAILIndirect": "gprtc"}
SUFFIXES = {"fpr16": "_h", "fpr32": "_f", "fpr64": "_d"}  # of a float register's name, by the width in use
SUFFIX_BITS = {"_h": 16, "_f": 32, "_d": 0, "": 0}  # 0 stands for the whole register

BRANCHES = {"BEQ": "BNE", "BNE": "BEQ", "BLT": "BGE", "BGE": "BLT", "BLTU": "BGEU", "BGEU": "BLTU"}  # and opposites
EXITS = ("PseudoRET", "PseudoTAIL", "PseudoTAILIndirect")
STORES = {"SD": 8, "FSD": 8, "FSW": 4, "FSH": 2, "SW": 4, "SH": 2, "SB": 1}  # with the bytes that they move
LOADS = {"LD": 8, "FLD": 8, "FLW": 4, "FLH": 2, "LW": 4, "LWU": 4, "LH": 2, "LHU": 2, "LB": 1, "LBU": 1}
# A narrow load from a spill slot is a reload folded into one of these, given with its further operands.
FOLDED = {
    "LW": "ADDIW {0}, 0",
    "LBU": "ANDI {0}, 255",
    "LWU": "ADD_UW {0}, $x0",
    "LB": "SEXT_B {0}",
    "LH": "SEXT_H {0}",
    "LHU": "ZEXT_H_RV64 {0}",
}
# These give a constant when they read no register but x0.
MATERIALIZES = re.compile(r"ADDIW?|X?ORI|LUI|BSETI|Pseudo(MovImm|MovAddr|LLA|LI)|FMV_[HWD]_X|FCVT_D_W|FLI_[HSD]")
# MIR does not print the ties of ordinary instructions. A short forward branch overwrites its fourth operand.
TIES_FOURTH_OPERAND = re.compile(r"PseudoCC\w+")
UNKNOWN_TIES = re.compile(r"(Pseudo)?(TH|CV|QC|QK|SF|NDS|MIPS)_\w+|AMOCAS\w+|SHA512S\w+[LHR]|Pseudo\w+(X7|SWGuarded)")
VECTOR_REGISTER = re.compile(r"\$v([0-9].*|l|lenb|type|xrm|xsat)")
_PHYSICAL = re.compile(r"\$(x[12]?[0-9]|x3[01])|\$(f[12]?[0-9]|f3[01])(_[hfd])")
STATUS_REGISTERS = ("$frm", "$fflags")


def register_of(name: str) -> tuple[str, str] | None:
    """A general or float register's name without the suffix for its width, and that suffix.

    >>> register_of("$f10_d"), register_of("$x5"), register_of("$frm")
    (('f10', '_d'), ('x5', ''), None)
    """
    found = _PHYSICAL.fullmatch(name)
    return (found[1] or found[2], found[3] or "") if found else None


def reserved_in(document: Document, attributes: str, calls: bool) -> frozenset[str]:
    """The registers that this function may not allocate, as `RISCVRegisterInfo::getReservedRegs` finds them."""
    objects = document.records("stack")
    alignments = [document.value("maxAlignment", "frameInfo"), *(each.get("alignment", "") for each in objects)]
    is_overaligned = any(int(alignment) > STACK_ALIGNMENT for alignment in alignments if alignment.isdecimal())
    is_asked = '"stackrealign"' in attributes or "alignstack" in attributes
    realigns = (is_overaligned or is_asked) and '"no-realign-stack"' not in attributes
    grows = any(each.get("type") == "variable-sized" for each in objects)
    keeps_pointer = '"frame-pointer"="all"' in attributes or (calls and '"frame-pointer"="non-leaf"' in attributes)
    reserved = {*ALWAYS_RESERVED, *re.findall(r"\+reserve-(x[0-9]+)", attributes)}
    if keeps_pointer or realigns or grows or document.value("isFrameAddressTaken", "frameInfo") == "true":
        reserved.add(FRAME_POINTER)
    if realigns and grows:
        reserved.add(BASE_POINTER)
    return frozenset(reserved)
