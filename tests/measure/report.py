"""Prints results as the manual has them."""

from collections.abc import Iterable


def scientific(rate: float) -> str:
    return f"{rate:.1e}".replace("e-0", "e-") if rate else "0"


def print_table(heading: list[str], rows: Iterable[list[str]]) -> None:
    print("\n|", " | ".join(heading), "|")
    print("| --- " * len(heading) + "|")
    for row in rows:
        print("|", " | ".join(row), "|", flush=True)
