"""Generate the man page, the shell completions and the manual's tables from the code."""

import re
from pathlib import Path

import shtab
from argparse_manpage.manpage import Manpage

from iotop_sat import __version__
from iotop_sat.cli.parser import EXAMPLES, USAGE, full_parser
from scripts.doc_tables import generated_pages

ROOT = Path(__file__).parents[1]
PATH_ARGUMENTS = {"target", "targets", "file", "files", "output", "record", "textfile"}
SECTIONS = {
    "exit status": "0 done, 1 failed, 2 wrong usage. iosat check: 0 ok, 1 warning, 2 critical, 3 unknown.",
    "files": "$XDG_STATE_HOME/iosat/baselines.json holds the saved baselines.",
    "see also": "iostat(1), sar(1), fio(1). Press ? on the screen for its keys and columns.",
}


def with_path_completion(parser):
    for action in parser._actions:
        if action.dest in PATH_ARGUMENTS:
            action.complete = shtab.FILE
        for inner in action.choices.values() if isinstance(action.choices, dict) else ():
            with_path_completion(inner)
    return parser


def man_page():
    parser = full_parser()
    parser.man_short_description = "a disk monitor that compares latency with each device's own baseline"
    about = {"project_name": "iosat", "version": __version__, "manual_title": "User Commands"}
    page = Manpage(parser, format="single-commands-section", _data=about)
    page.add_section("synopsis", "=", "\n.br\n".join(map(str.strip, USAGE.splitlines())))
    examples = "".join(
        f".TP\n.B {words.replace('-', chr(92) + '-')}\n{meaning}\n" for words, meaning in EXAMPLES.items()
    )
    for title, text in SECTIONS.items():
        page.add_section(title, ">", text)
    text = str(page).replace(".SH DESCRIPTION", f".SH EXAMPLES\n{examples}.SH DESCRIPTION", 1)
    return re.sub(r'"\d{4}\\-\d\d\\-\d\d"', '""', text, count=1)  # no date, so that it is reproducible


def main():
    (ROOT / "packaging/iosat.1").write_text(man_page())
    for shell, name in (("bash", "iosat.bash"), ("zsh", "_iosat")):
        (ROOT / "packaging" / name).write_text(shtab.complete(with_path_completion(full_parser()), shell))
    for path, text in generated_pages().items():
        path.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
