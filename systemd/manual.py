"""Writes the manual pages: fills each @NAME@ in docs/man/ from what the built programs print."""

import argparse
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

FLAG_ROW = re.compile(r"  (?P<names>(?:-\w, )?--\S+)(?: (?P<value>[A-Z]\S*))? +(?P<help>.+)")
VERB_ROW = re.compile(r"^  (\w+) +(.+)$", re.MULTILINE)
COMMON_FLAGS = ("-h, --help", "--version")


@dataclass
class Help:
    usage: str
    description: str
    rows: str
    example: str


def printed_by(program: Path, *arguments: str) -> str:
    words = [str(program.absolute()), *arguments]
    return subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True).stdout


def read_help(program: Path, *verb: str) -> Help:
    usage, description, rows, *_, example = printed_by(program, *verb, "--help").split("\n\n")
    return Help(
        usage.removeprefix("Usage: "), description, rows, example.removeprefix("Example:").strip()
    )


def escape(text: str) -> str:
    """As one line of roff, whose hyphens and quotes can be pasted into a shell."""
    text = text.translate(str.maketrans({"\\": r"\e", "-": r"\-", "'": r"\(aq", "\n": " "}))
    return rf"\&{text}" if text.startswith(".") else text


def bold(text: str) -> str:
    return rf"\fB{escape(text)}\fR"


def item(term: str, text: str) -> str:
    return f".TP\n{term}\n{text}"


def format_usage(command: str, usage: str) -> str:
    arguments = escape(usage.removeprefix(command))
    return bold(command) + re.sub(r"[A-Z]{2,}", r"\\fI\g<0>\\fR", arguments)


def format_flags(rows: str, without: tuple[str, ...] = ()) -> str:
    items = []
    for row in rows.splitlines():
        if not (flag := FLAG_ROW.fullmatch(row)):
            raise ValueError(f"not a flag and its help: {row!r}")
        value = rf" \fI{escape(flag['value'])}\fR" if flag["value"] else ""
        if flag["names"] not in without:
            items.append(item(bold(flag["names"]) + value, escape(flag["help"])))
    return "\n".join(items)


def format_verb(tool: Path, verb: str) -> str:
    said = read_help(tool, verb)
    parts = [
        f".SS {verb}",
        format_usage(f"{tool.name} {verb}", said.usage),
        f".PP\n{escape(said.description)}",
        format_flags(said.rows, without=COMMON_FLAGS),
        f".PP\nExample:\n.RS\n{escape(said.example)}\n.RE",
    ]
    return "\n".join(filter(None, parts))


def format_keys(table: str) -> str:
    groups: dict[str, list[str]] = {}
    for row in table.splitlines()[2:]:
        key, accepts, default, meaning = row.strip("| ").split(" | ")
        key = key.strip("`")
        fallback = "Required" if default == "required" else f"Default: {bold(default)}"
        text = f"{escape(meaning)}.\n.br\nAccepts {escape(accepts)}. {fallback}."
        groups.setdefault(key.partition(".")[0], []).append(item(bold(key), text))
    return "\n".join(f".SS {group}\n" + "\n".join(items) for group, items in groups.items())


def gather_parts(programs: Path) -> dict[str, str]:
    tool, daemon = programs / "pcmfm", programs / "pcmfmd"
    tool_help, daemon_help = read_help(tool), read_help(daemon)
    verbs = dict(VERB_ROW.findall(tool_help.rows))
    return {
        "VERSION": printed_by(tool, "--version").split()[1],
        "TOOL_USAGE": format_usage(tool.name, tool_help.usage),
        "VERB_LIST": "\n".join(item(bold(verb), escape(job)) for verb, job in verbs.items()),
        "VERBS": "\n".join(format_verb(tool, verb) for verb in verbs),
        "DAEMON_USAGE": format_usage(daemon.name, daemon_help.usage),
        "DAEMON_FLAGS": format_flags(daemon_help.rows),
        "DAEMON_EXAMPLE": escape(daemon_help.example),
        "KEYS": format_keys(printed_by(daemon, "--list-keys")),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, required=True, help="the build folder")
    parser.add_argument("--into", type=Path, required=True, help="the folder above man1/")
    parser.add_argument("--sysconfdir", required=True)
    parser.add_argument("--docdir", required=True)
    parser.add_argument("templates", type=Path, nargs="+", metavar="NAME.SECTION.in")
    options = parser.parse_args()

    parts = gather_parts(options.programs)
    parts |= {"SYSCONFDIR": escape(options.sysconfdir), "DOCDIR": escape(options.docdir)}
    for template in options.templates:
        page = options.into / f"man{template.suffixes[-2][1:]}" / template.stem
        page.parent.mkdir(parents=True, exist_ok=True)
        page.write_text(re.sub(r"@([A-Z_]+)@", lambda name: parts[name[1]], template.read_text()))


if __name__ == "__main__":
    main()
