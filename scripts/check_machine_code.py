"""Checks the compiled kernels, which no test runs without a GPU.

usage: check_machine_code.py FILE...
A file is NVIDIA's .fatbin, for which cuobjdump and nvdisasm must be on the PATH; clang's .ptx; or
the .s that llvm-readelf --notes and llvm-objdump -d print for one AMD code object.
"""

import re
import subprocess
import sys
from collections import deque
from collections.abc import Iterator
from pathlib import Path

MOST_REGISTERS = 64
MOST_BEFORE_DATA = 200
IN_FLIGHT = 4
KERNELS = ["convoy_combine", "convoy_move", "convoy_run", "convoy_stage"]
WAITING_KERNELS = ["convoy_run", "convoy_stage"]
# What a waiting kernel must contain, by its purpose.
FOR_WAITING = {
    "an acquire at system scope": r"LDG\.E\.64\.STRONG\.SYS[^;]*;\s*CCTL\.IVALL",
    "a flag after a fence at system scope": r"MEMBAR\.\w+\.SYS[\s\S]*STG\.E\.64\.STRONG\.SYS",
    "a clock to park by": r"SR_CLOCKLO[\s\S]*SR_CLOCKLO",
}


def dump(option: str, fatbin: str) -> dict[str, str]:
    """The part of cuobjdump's output for each kernel, on sm_90."""
    command = ["cuobjdump", "-arch", "sm_90", option, fatbin]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    parts = re.split(r"Function(?: :)? (\w+)", re.sub(r"\s*/\*.*?\*/\s*", " ", output))
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def wide_loads_in_flight(code: str) -> Iterator[int]:
    """For each group of 128-bit loads, how many are issued before the first use of any."""
    pending: set[int] = set()
    for instruction in code.split(";"):
        registers = [int(number) for number in re.findall(r"\bR(\d+)", instruction)]
        writes_first = not re.search(r"\b(ST[GS]|[A-Z]SETP|R2UR)", instruction)
        if pending.intersection(registers[writes_first:]):
            yield len(pending) // 4
            pending.clear()
        if re.search(r"\bLDG\.E\.128", instruction):
            pending.update(range(registers[0], registers[0] + 4))


def instructions_before_data(code: str) -> int:
    """A lower bound for a thread of a collective: the shortest way to a wide load, through the
    barriers that follow the plan's arrival, a step's decoding, and its waits."""
    instructions = [x.strip() for x in code.split(";")]

    def successors(at: int) -> Iterator[int]:
        instruction = instructions[at]
        if target := re.search(r"\bBRA\b.*0x(\w+)", instruction):
            yield int(target[1], 16) // 16
        is_conditional = re.search(r"@!?U?P\d|BRA !?U?P", instruction)
        if is_conditional or not re.search(r"\b(BRA|EXIT|RET)\b", instruction):
            yield at + 1

    # The blocks for messages never come to a sum.
    sources: dict[int, list[int]] = {}
    for at in range(len(instructions)):
        for after in successors(at):
            sources.setdefault(after, []).append(at)
    pending = deque(at for at, x in enumerate(instructions) if re.search(r"\bDADD\b", x))
    before_sums = set(pending)
    while pending:
        found = set(sources.get(pending.pop(), [])) - before_sums
        before_sums |= found
        pending.extend(found)

    milestones = [r"BAR\.SYNC", r"BAR\.SYNC", r"BAR\.RED", r"LDG\.E\.128"]
    lengths = {(0, 0): 0}
    queue = deque(lengths)
    while True:
        at, passed = state = queue.popleft()
        passed += bool(re.search(milestones[passed], instructions[at]))
        if passed == len(milestones):
            return lengths[state]
        for after in before_sums.intersection(successors(at)):
            if (after, passed) not in lengths:
                lengths[after, passed] = lengths[state] + 1
                queue.append((after, passed))


def sass_faults(kernel: str, usage: str, code: str) -> Iterator[str]:
    used = {name: int(number) for name, number in re.findall(r"(\w+):(\d+)", usage)}
    if used["REG"] > MOST_REGISTERS:
        yield f"takes {used['REG']} registers"
    if used["STACK"] + used["LOCAL"] > 0:
        yield "uses local memory"
    if max(wide_loads_in_flight(code), default=0) < IN_FLIGHT:
        yield f"never has {IN_FLIGHT} loads of 128 bits in flight"
    if re.search(r"\bBPT\b", code):
        yield "can trap, which would ruin the program's context"
    if re.search(r"(STRONG|MEMBAR\.\w+)\.(GPU|SM|CTA)", code):
        yield "has a flag or fence that other processors would not see"
    if kernel == "convoy_move" and re.search(r"\b(CALL|MUFU\.RCP)", code):
        yield "divides"
    if kernel == "convoy_run":
        least = instructions_before_data(code)
        print(f"A thread of {kernel} runs at least {least} instructions before it loads data.")
        if least > MOST_BEFORE_DATA:
            yield f"needs over {MOST_BEFORE_DATA} instructions to come to its data"
    for purpose, pattern in FOR_WAITING.items():
        if kernel in WAITING_KERNELS and not re.search(pattern, code):
            yield f"lacks {purpose}"


def fatbin_faults(file: Path) -> Iterator[str]:
    usage, code = dump("-res-usage", str(file)), dump("-sass", str(file))
    if sorted(code) != KERNELS:
        yield f"has {sorted(code)} for sm_90"
        return
    for kernel in KERNELS:
        yield from (f"{kernel} {x}" for x in sass_faults(kernel, usage[kernel], code[kernel]))


def ptx_faults(file: Path) -> Iterator[str]:
    ptx = file.read_text()
    if sorted(re.findall(r"\.entry (\w+)", ptx)) != KERNELS:
        yield "lacks a kernel"
    if ".local" in ptx:
        yield "uses local memory"


def amd_fence_faults(instructions: list[str]) -> Iterator[str]:
    """A write-back of the cache must be over before anything is stored, on whichever path."""
    write_backs = [i for i, x in enumerate(instructions) if x.startswith("buffer_wbl2")]
    if not write_backs:
        yield "has no release fence that this check knows"
    for start in write_backs:
        for instruction in instructions[start + 1 :]:
            if re.match(r"s_waitcnt .*vmcnt\(0\)", instruction):
                break
            if re.match(r"(global|flat|buffer)_(store|atomic)|s_c?branch|s_endpgm", instruction):
                yield f"reaches '{instruction}' with a write-back under way"
                break
    # An acquire that belongs to a load follows it at once. It must follow the whole wait.
    for i, instruction in enumerate(instructions):
        is_acquire = re.match(r"buffer_(inv|wbinvl1)", instruction)
        if is_acquire and instructions[i - 2].startswith("global_load"):
            yield "invalidates the cache at each poll"


def amd_faults(file: Path) -> Iterator[str]:
    listing = file.read_text()
    private = re.findall(r"\.name: +(convoy_\w+)\s+\.private_segment_fixed_size: +(\d+)", listing)
    if sorted(name for name, _ in private) != KERNELS:
        yield "lacks a kernel"
    yield from (f"{name} uses private memory" for name, size in private if int(size) > 0)
    parts = re.split(r"^\w+ <(\w+)>:$", listing, flags=re.MULTILINE)
    code = dict(zip(parts[1::2], parts[2::2], strict=True))
    for kernel in WAITING_KERNELS:
        instructions = [line.split("//")[0].strip() for line in code[kernel].splitlines()]
        yield from (f"{kernel} {fault}" for fault in amd_fence_faults(instructions))


def main(files: list[Path]) -> int:
    checks = {".fatbin": fatbin_faults, ".ptx": ptx_faults, ".s": amd_faults}
    status = 0
    for file in files:
        found = list(checks[file.suffix](file))
        print("\n".join(f"{file.name}: {fault}" for fault in found or ["as it should be"]))
        status |= bool(found)
    return status


if __name__ == "__main__":
    sys.exit(main([Path(argument) for argument in sys.argv[1:]]))
