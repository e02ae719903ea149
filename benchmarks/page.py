"""Regenerates the figures of docs/benchmarks.md: python benchmarks/page.py [SCRIPT | SCRIPT:PART]...

In the page, a line such as `<!-- figures: baskets.py itemsets -->` names a command. What follows it, up to the next
heading or such line, is that command's output. All else is written by hand, and kept.
"""

import re
import subprocess
import sys
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parent
PAGE = SCRIPTS.parent / "docs/benchmarks.md"
_SECTION = re.compile(r"^<!-- figures: ([^\n]+) -->$(.*?)(?=^#|^<!-- figures: |\Z)", re.M | re.S)
_TITLE = re.compile(r"^#+ (.*)$", re.M)


def commands(page):
    return [command for command, _ in _SECTION.findall(page)]


def selected(known, names):
    def names_of(command):
        script, *part = command.replace(".py", "").split()[:2]
        return {script, ":".join([script, *part])}

    names = {name.replace(".py", "") for name in names}
    if unknown := names.difference(*map(names_of, known)):
        sys.exit(f"The page has no figures of {', '.join(sorted(unknown))}. It has:\n" + "\n".join(known))
    return [command for command in known if not names or names & names_of(command)]


def figures(command, scripts):
    """What the command prints, or None if it failed or gave no table."""
    script, *arguments = command.split()
    lines = []
    with subprocess.Popen([sys.executable, scripts / script, *arguments], stdout=subprocess.PIPE) as process:
        for line in map(bytes.decode, process.stdout):
            print(line, end="", flush=True)
            if "\r" not in line:  # DuckDB's progress bar
                lines.append(line)
    text = "".join(lines)
    if process.returncode or "\n|---" not in text:
        return None
    # A lone table has the page's heading. Several need their own titles too.
    text = _TITLE.sub(r"\1:" if len(_TITLE.findall(text)) > 1 else "", text)
    return re.sub(r"\n{3,}", "\n\n", text).strip()


def with_figures(page, command, text):
    def section(found):
        return f"<!-- figures: {command} -->\n\n{text}\n\n" if found[1] == command else found[0]

    return _SECTION.sub(section, page).rstrip() + "\n"


def regenerate(names, page=PAGE, scripts=SCRIPTS):
    failed = []
    for command in selected(commands(page.read_text(encoding="utf-8")), names):
        print(f"\n$ {command}", flush=True)
        if (text := figures(command, scripts)) is None:
            failed.append(command)
        else:
            draft = page.with_suffix(".draft")
            draft.write_text(with_figures(page.read_text(encoding="utf-8"), command, text), encoding="utf-8")
            draft.replace(page)
    if failed:
        sys.exit(f"These gave no figures, so their old ones stay: {'; '.join(failed)}.")


if __name__ == "__main__":
    regenerate(sys.argv[1:])
