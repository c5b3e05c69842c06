"""Runs the tests that are too slow for `./dev test`. docs/reliability.md describes them."""

import argparse
import sys
import traceback
from collections.abc import Callable
from pathlib import Path

from tests.soak import endurance, kills, scaling

# A suite prints what it measured, and raises on a broken promise.
SUITES: dict[str, Callable[[argparse.Namespace], None]] = {
    "kills": lambda _: kills.run(),
    "scaling": lambda args: scaling.run(args.cache),
    "endurance": lambda args: endurance.run(args.cache, args.minutes),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, required=True, help="holds the suites' files")
    parser.add_argument("--minutes", type=float, default=15, help="how long endurance lasts")
    parser.add_argument("names", nargs="*", help=f"{', '.join(SUITES)}; all by default")
    args = parser.parse_args()
    if unknown := set(args.names) - set(SUITES):
        parser.error(f"{', '.join(sorted(unknown))}: choose among {', '.join(SUITES)}")
    args.cache = args.cache.absolute()
    args.cache.mkdir(parents=True, exist_ok=True)
    failed = []
    for name in args.names or SUITES:
        print(f"\n## {name}\n", flush=True)
        try:
            SUITES[name](args)
        except Exception:
            traceback.print_exc()
            failed.append(name)
    if failed:
        sys.exit(f"soak: {', '.join(failed)} failed")


if __name__ == "__main__":
    main()
