"""Checks NVIDIA's machine code of the kernels, which no test runs without a GPU.

usage: check_sass.py FATBIN, with cuobjdump and nvdisasm on the PATH
"""

import re
import subprocess
import sys
from collections.abc import Iterator

MOST_REGISTERS = 64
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


def faults(kernel: str, usage: str, code: str) -> Iterator[str]:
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
    for purpose, pattern in FOR_WAITING.items():
        if kernel in WAITING_KERNELS and not re.search(pattern, code):
            yield f"lacks {purpose}"


def main(fatbin: str) -> int:
    usage, code = dump("-res-usage", fatbin), dump("-sass", fatbin)
    if sorted(code) != KERNELS:
        print(f"{fatbin} has {sorted(code)} for sm_90, not {KERNELS}", file=sys.stderr)
        return 1
    found = [f"{k} {fault}" for k in KERNELS for fault in faults(k, usage[k], code[k])]
    print("\n".join(found) or "The machine code for sm_90 is as it should be.")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
