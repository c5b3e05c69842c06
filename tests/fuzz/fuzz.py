"""Runs the fuzz targets, and prints how far each got. `./dev fuzz` calls it."""

import argparse
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tests.fuzz.targets import TARGETS
from tests.fuzz.workshop import Workshop

# A fuzzer stops at a finding. It is started again until it has this many, which are mostly alike.
MAX_FINDINGS = 3
# Above the 128 MiB that an xz stream may ask for.
MAX_ALLOCATION_MIB = 160


def cpu_seconds(pid: int) -> float:
    """Of a running child, or of one that has not been waited for."""
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


@dataclass(frozen=True)
class Campaign:
    name: str
    programs: Path
    # Kept between runs.
    folder: Path
    scratch: Path

    def start(self, *flags: str, profile: str = os.devnull) -> subprocess.Popen[bytes]:
        environment = {
            "TELESYM_FUZZ_TARGET": self.name,
            "LLVM_PROFILE_FILE": profile,
            "UBSAN_OPTIONS": "print_stacktrace=1",
        }
        command = [
            str(self.programs / "fuzzer"),
            f"-max_len={TARGETS[self.name].max_size}",
            f"-malloc_limit_mb={MAX_ALLOCATION_MIB}",
            f"-artifact_prefix={self.folder}/findings/",
            # These two count wall time. fuzzer.cc limits CPU time.
            "-timeout=600",
            "-report_slow_units=600",
            "-print_funcs=0",
            *flags,
            str(self.folder / "corpus"),
            str(self.scratch / "seeds"),
        ]
        with (self.folder / "log").open("ab") as log:
            return subprocess.Popen(command, env=environment, stderr=log)

    def prepare(self) -> None:
        # What was found before is tried again, as part of the corpus.
        for name in ("corpus", "findings"):
            (self.folder / name).mkdir(parents=True, exist_ok=True)
        for finding in (self.folder / "findings").iterdir():
            finding.rename(self.folder / "corpus" / finding.name)
        (self.folder / "log").write_bytes(b"")
        target = TARGETS[self.name]
        target.write_seeds(Workshop(self.scratch, self.programs / "replay"), self.scratch / "seeds")
        (self.scratch / "dictionary").write_text(target.dictionary())

    def fuzz(self, seconds: float) -> tuple[float, bool]:
        """The CPU time that it used, and whether it ended well."""
        process = self.start(f"-dict={self.scratch}/dictionary", "-print_final_stats=1")
        while True:
            used = cpu_seconds(process.pid)
            if used >= seconds:
                # libFuzzer ends after the input that it is on.
                process.send_signal(signal.SIGUSR1)
            try:
                return used, process.wait(timeout=0.5) == 0
            except subprocess.TimeoutExpired:
                continue

    def coverage(self) -> list[str]:
        """The parser's functions and lines that the corpus runs. Also writes them as a listing."""
        raw, merged = self.scratch / "profile.raw", self.scratch / "profile"
        if self.start("-runs=0", profile=str(raw)).wait() != 0:
            return ["", ""]
        subprocess.run(["llvm-profdata-19", "merge", raw, "-o", merged], check=True)

        def llvm_cov(*args: str) -> bytes:
            where = [f"-instr-profile={merged}", f"-compilation-dir={Path.cwd()}"]
            files = [self.programs / "fuzzer", *TARGETS[self.name].files()]
            return subprocess.check_output(["llvm-cov-19", *args, *where, *files])

        (self.folder / "coverage.txt").write_bytes(llvm_cov("show", "-show-instantiations=false"))
        totals = json.loads(llvm_cov("export", "-summary-only"))["data"][0]["totals"]
        form = "{covered} of {count} ({percent:.0f}%)"
        return [form.format(**totals[kind]) for kind in ("functions", "lines")]

    def run(self, seconds: float) -> tuple[str, int]:
        """Its row of the table, and how often the fuzzer failed."""
        self.prepare()
        used, failures, ended = 0.0, 0, False
        while not ended and failures < MAX_FINDINGS:
            more, ended = self.fuzz(max(seconds - used, 1))
            used += more
            failures += not ended
        log = (self.folder / "log").read_text(errors="replace")
        runs = sum(int(count) for count in re.findall(r"number_of_executed_units: (\d+)", log))
        cells = [self.name, f"{used:.0f}", f"{runs:,}", *self.coverage(), str(failures)]
        row = f"| {' | '.join(cells)} |"
        print(row, f"See {self.folder}/log" if failures else "", file=sys.stderr, flush=True)
        return row, failures


def main() -> int:
    parser = argparse.ArgumentParser("./dev fuzz")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=float, default=300, help="CPU time for each target")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--cache", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--programs", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.names) - set(TARGETS):
        parser.error(f"no target is named {min(unknown)}; choose from {', '.join(TARGETS)}")
    os.environ["LLVM_PROFILE_FILE"] = os.devnull

    with tempfile.TemporaryDirectory() as programs, ThreadPoolExecutor(options.jobs) as pool:
        # A build may replace the originals meanwhile.
        for program in ("fuzzer", "replay"):
            shutil.copy(options.programs / program, programs)

        def run(name: str) -> tuple[str, int]:
            with tempfile.TemporaryDirectory() as scratch:
                folder = options.cache / "fuzz" / name
                return Campaign(name, Path(programs), folder, Path(scratch)).run(options.seconds)

        results = list(pool.map(run, dict.fromkeys(options.names or TARGETS)))
    print("| Target | CPU seconds | Runs | Functions reached | Lines reached | Findings |")
    print("|---|---|---|---|---|---|")
    print(*(row for row, _ in results), sep="\n")
    return 1 if any(failures for _, failures in results) else 0


if __name__ == "__main__":
    sys.exit(main())
