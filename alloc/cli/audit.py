"""alloc audit"""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click

from alloc.cli import options
from alloc.judge import final_assembly, llvm
from alloc.judge.audit import Case, Finding, audit_one, by_submission, ranked, totals
from alloc.judge.records import Record, audit_view
from alloc.model.errors import AllocatorError
from alloc.render.audit import audit_parts, functions_sheet, submissions_sheet
from alloc.render.audit_page import audit_listings, audit_page
from alloc.targets.machine_code import refusals
from dataflow import formats
from dataflow.batch.child import CrashError, raised
from dataflow.batch.files import files_under
from dataflow.batch.workers import run_all
from dataflow.cli import common
from dataflow.cli.batch import jobs_option, with_progress
from dataflow.errors import InputError, InputWarning, MeetpointError
from dataflow.formats import read_program_text
from dataflow.formats.c.clang import current_flags
from dataflow.formats.mir.toolchain import ALLOCATORS, Toolchain, compile_to_assembly, with_line_tables
from dataflow.ir.machine import Machine
from dataflow.render.document import to_csv
from dataflow.text import first_repeat, unknown, write_text

_ASSEMBLY = (".s", ".asm")  # in a folder. A file that is named is assembly unless it is one of the next.
_TO_COMPILE = (".c", ".h", ".ll")


class _Input(NamedTuple):
    """One file, once it is read."""

    cases: list[Case]
    refused: dict[str, MeetpointError]
    text_of_best: Callable[[Sequence[Finding], str], str]  # from the findings and the name of the output


@click.command(
    epilog=common.example(
        "alloc audit prog.s --machine x86-64 -o best.s",
        "alloc audit submissions/ --machine mips --format csv > class.csv",
        "alloc audit image.c --regalloc greedy --jobs 4 -- -O3 -Iinclude",
    )
)
@click.argument("paths", nargs=-1, required=True, metavar="FILE_OR_FOLDER...")
@options.machine_option
@click.option(
    "--regalloc",
    "allocators",
    multiple=True,
    type=click.Choice(ALLOCATORS),
    help="Only these of LLVM's allocators. The first ranks the functions.",
)
@click.option("--llvm", "version", type=click.IntRange(14), metavar="VERSION", help="By default 19, or else 14.")
@click.option(
    "--cost",
    type=click.Choice(("loops", "accesses", "frequency"), case_sensitive=False),
    help="What a load or a store weighs.  [default: loops; for C, frequency]",
)
@options.count_option
@options.timeout_option
@jobs_option
@click.option("--top", type=click.IntRange(0), default=20, show_default=True, help="How many rows to show; 0 for all.")
@click.option("--keep", metavar="FOLDER", help="Save there what C was compiled to: the MIR, or the assembly.")
@click.option("-o", "--output", metavar="PATH", help="Write the best allocation, as .s or for RV64's C as .mir.")
@common.function_option
@common.format_option(*common.TABLES, "html", "csv")
def audit(
    paths: tuple[str, ...],
    machine: Machine | None,
    allocators: tuple[str, ...],
    version: int | None,
    cost: str | None,
    count: str,
    timeout: float,
    jobs: int,
    top: int,
    keep: str | None,
    output: str | None,
    function_name: str | None,
    format: str,
) -> None:
    """Rank a compiler's functions by what their allocations lose to the best.

    Give finished assembly with its --machine, or a folder with a file or a subfolder for each submission.

    Or give C, which clang compiles at -O2 with the flags after `--`. For RV64, the default, LLVM's three allocators
    are then checked too. A file may be LLVM IR for RV64.
    """
    owners = _submissions(paths)
    is_assembly = _check_names(list(owners), machine, keep, output)
    is_class = is_assembly and (len(owners) > 1 or any(map(os.path.isdir, paths)))
    cost = cost or ("loops" if is_assembly else "frequency")
    tools = None
    if machine and (is_assembly or machine.name != "rv64"):
        _check_options_of_assembly(allocators, output)
        read = partial(_read_assembly, machine=machine, version=version, keep=keep)
    else:
        tools = Toolchain.find(version, current_flags())
        read = partial(_read_mir, allocators=allocators or ALLOCATORS, tools=tools, keep=keep, machine=machine)
    inputs, cases, refused = _read_all(list(owners), read, function_name, is_alone=len(owners) == 1 and not is_class)
    for folder, name in _empty_submissions(paths, owners).items():
        owners[folder] = name
        refused.append(_failure(folder, None, InputError(f"it holds no {' or '.join(_ASSEMBLY)} file", folder)))

    listings = audit_listings if format == "html" else None
    work = partial(audit_one, cost=cost, count=count, timeout=timeout, keep_best=bool(output), listings=listings)
    expected = len(cases) + len(refused)
    findings, status = _audit_all(cases, work, 0 if jobs == len(owners) == 1 else jobs, refused)

    records = ranked([finding.record for finding in findings])
    submissions = by_submission(records, refused, owners) if is_class else []
    compiler = f"LLVM {tools.version}" if tools else "the given code" if is_assembly else "clang"
    measure = f"cost: {cost}" + ("" if count == "accesses" else f"; counting {count}")
    if format == "html":
        common.write(audit_page(f"What {compiler} loses ({measure})", records, refused, expected, submissions))
    elif format == "csv":
        common.write(to_csv(submissions_sheet(submissions) if is_class else functions_sheet(records, refused)))
    else:
        data: Record = {"llvm": tools.version if tools else None, "functions": list(map(audit_view, records))}
        data |= {"totals": totals(records), "refused": refused} | ({"submissions": submissions} if is_class else {})
        common.report(format, lambda: data, lambda: audit_parts(records, compiler, measure, top, submissions))
    if status == common.INTERRUPTED:
        common.warn(f"Interrupted after {len(findings)} of {len(cases)} functions.")
    elif output and inputs:
        write_text(output, inputs[0].text_of_best(findings, output))
    is_valid = all(each["valid"] for record in records for each in record["methods"].values())
    raise SystemExit(status or (0 if is_valid else common.WRONG))


def _submissions(paths: Sequence[str]) -> dict[str, str]:
    """Each file, with the submission that it belongs to: itself, or the subfolder that it lies in."""
    owners: dict[str, str] = {}
    for path in paths:
        if not os.path.isdir(path):
            owners.setdefault(path, path)
            continue
        for file in files_under(path, _ASSEMBLY):
            first = Path(file).relative_to(path).parts[0]
            owners.setdefault(file, first if len(paths) == 1 else path)
    return owners


def _is_assembly(file: str) -> bool:
    return not file.lower().endswith(_TO_COMPILE)


def _empty_submissions(paths: Sequence[str], owners: Mapping[str, str]) -> dict[str, str]:
    """The subfolders that hold no assembly, each with its name. They must not drop out of a class's list unseen."""
    subfolders = sorted(filter(Path.is_dir, Path(paths[0]).glob("*"))) if len(paths) == 1 else []
    taken = set(owners.values())
    return {str(each): each.name for each in subfolders if each.name not in taken and not each.name.startswith(".")}


def _check_names(files: Sequence[str], machine: Machine | None, keep: str | None, output: str | None) -> bool:
    """Returns whether the files are assembly."""
    for file in files:
        if file.startswith("-") and not os.path.exists(file):
            raise click.UsageError(f"{file} is no file; flags for clang go after a C file and `--`")
        if file.endswith(".mir"):
            raise InputError(
                "judge MIR with `alloc verify BEFORE.mir AFTER.mir`; an audit takes assembly, C or LLVM IR", file
            )
        if not os.path.isfile(file):
            raise InputError("there is no such file", file)
    kinds = set(map(_is_assembly, files))
    if len(kinds) > 1:
        raise click.UsageError("audit assembly apart from C and LLVM IR")
    if (is_assembly := kinds.pop()) and not machine:
        raise click.UsageError("assembly needs a --machine: x86-64, rv64, rv32, mips, eoc, tiger or your own spec")
    if output and (len(files) > 1 or not output.lower().endswith((".mir", *_ASSEMBLY))):
        raise click.UsageError("-o takes the code of one file, as .mir or .s")
    if keep and is_assembly:
        raise click.UsageError("--keep saves what C was compiled to, and these files are assembly already")
    if keep and (stem := first_repeat(Path(file).stem for file in files)):
        raise click.UsageError(f"--keep would save two files as {stem}.before.mir; audit them apart")
    return is_assembly


def _check_options_of_assembly(allocators: Sequence[str], output: str | None) -> None:
    if allocators:
        raise click.UsageError("--regalloc is for C on rv64; final assembly has only the allocation that is in it")
    if output and output.lower().endswith(".mir"):
        raise click.UsageError("from final assembly, -o writes assembly; name a file that ends in .s")


def _read_all(
    files: Sequence[str], read: Callable[[str], _Input], name: str | None, is_alone: bool
) -> tuple[list[_Input], list[Case], list[Record]]:
    inputs, cases, refused = [], [], []
    for file in files:
        try:
            inputs.append(found := read(file))
            if not (found.cases or found.refused) and _is_assembly(file):
                raise InputError("there is no function", file)
        except MeetpointError as error:
            if is_alone:
                raise
            refused.append(_failure(file, None, error))
            continue
        except Exception as error:  # a fault of ours on one submission must not cost the others
            if is_alone:
                raise
            refused.append(_failure(file, None, CrashError(f"Meetpoint itself has failed: {raised(error)}", file)))
            continue
        cases += [case for case in found.cases if name in (None, case.function.name)]
        refused += [_failure(file, each, error) for each, error in found.refused.items() if name in (None, each)]
    if not cases and not refused:
        names = [case.function.name for found in inputs for case in found.cases]
        raise InputError(unknown("function", name, names) if name else "there is no function", files[0])
    return inputs, cases, refused


def _read_assembly(file: str, machine: Machine, version: int | None, keep: str | None) -> _Input:
    if _is_assembly(file):
        name, text = file, read_program_text(file, "assembly")
    else:
        text = compile_to_assembly(file, machine.name, version, with_line_tables(current_flags()))
        name = _kept(keep, f"{Path(file).stem}.s", text)
    recovered, cases = final_assembly.cases_of(file, text, name, machine)
    return _Input(cases, dict(recovered.refused), lambda findings, _: final_assembly.improved_text(recovered, findings))


def _read_mir(
    file: str, allocators: Sequence[str], tools: Toolchain, keep: str | None, machine: Machine | None
) -> _Input:
    texts = llvm.compiled(file, with_line_tables(current_flags()), allocators, tools)
    names = {each: _kept(keep, f"{Path(file).stem}.{each}.mir", text) for each, text in texts.items()}
    with warnings.catch_warnings():  # the reader would warn of each function that it refuses, as we do
        warnings.simplefilter("ignore", InputWarning)
        program, cases = llvm.cases_of(file, texts, names)

    def text_of_best(findings: Sequence[Finding], output: str) -> str:
        """llc finishes it even if only the MIR is wanted, so that its verifier has seen what we write."""
        allocated = [finding.best for finding in findings if finding.best]
        mir = formats.unparse(program.replacing(allocated))
        assembly = tools.finish(mir, output, partly=len(allocated) < len(program) + len(refusals(program)))
        return mir if output.lower().endswith(".mir") else assembly

    return _Input([case._replace(machine=machine) for case in cases], dict(refusals(program)), text_of_best)


def _kept(folder: str | None, name: str, text: str) -> str:
    """The name by which messages call a text that we compiled."""
    if folder:
        os.makedirs(folder, exist_ok=True)
        write_text(name := os.path.join(folder, name), text)
    return name


def _audit_all(
    cases: Sequence[Case], work: Callable[[Case], Finding], workers: int, refused: list[Record]
) -> tuple[list[Finding], int]:
    """The findings in the order of the cases, and the exit status so far. What fails is added to `refused`."""
    findings: dict[int, Finding] = {}
    status = common.BAD_INPUT if refused else 0
    results = run_all(work, dict(enumerate(cases)), workers) if workers else _in_this_process(work, cases)
    try:
        for number, result in with_progress(results, len(cases), "Auditing"):
            if isinstance(result, MeetpointError):
                refused.append(_failure(cases[number].file, cases[number].function.name, result))
                is_ours = isinstance(result, AllocatorError | CrashError)
                status = max(status, common.WRONG if is_ours else common.BAD_INPUT)
            else:
                findings[number] = result
    except KeyboardInterrupt:
        status = common.INTERRUPTED
    return [findings[number] for number in sorted(findings)], status


def _in_this_process(
    work: Callable[[Case], Finding], cases: Sequence[Case]
) -> Iterator[tuple[int, Finding | MeetpointError]]:
    """For one file, starting a worker would take as long as the work."""
    for number, case in enumerate(cases):
        try:
            yield number, work(case)
        except MeetpointError as error:
            yield number, error
        except Exception as error:  # a fault of ours on one function must not cost the others
            yield number, CrashError(raised(error))


def _failure(file: str, name: str | None, error: MeetpointError) -> Record:
    place = f"{error.file}:{error.line}" if error.file and error.line else file
    common.warn(f"{place}: {name} is not judged: {error.message}" if name else str(error))
    return {"file": file, "name": name, "error": str(error)}
