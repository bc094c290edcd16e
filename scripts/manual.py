"""Generate the man page, the shell completions and the manual's tables from the code."""

import re
from pathlib import Path

from argparse_manpage.manpage import Manpage

from iotop_sat import __version__
from iotop_sat.cli.parser import EXAMPLES, USAGE, full_parser
from scripts.completions import bash_completion, zsh_completion
from scripts.doc_tables import generated_pages

ROOT = Path(__file__).parents[1]
FILES = {
    "/etc/iosat.toml, ~/.config/iosat/config.toml": "default options, devices' classes, and what is expected",
    "~/.local/state/iosat/baselines.json": "the saved baselines",
    "/var/lib/iosat": "the recorder's history. Start the recorder with: systemctl enable --now iosat",
    "/etc/default/iosat": 'options for the recorder service, as in IOSAT_OPTIONS="--listen 127.0.0.1:9955"',
    "/usr/share/doc/iosat/docs": "the manual, without its pictures, if iosat was installed from a package",
}
SECTIONS = {
    "exit status": "0 done, 1 failed, 2 wrong usage. iosat check: 0 ok, 1 warning, 2 critical, 3 unknown.",
    "see also": "iostat(1), sar(1), fio(1). Press ? on the screen for its keys and columns.",
}


def tagged_list(meanings):
    return "".join(f".TP\n.B {term}\n{meaning}\n" for term, meaning in meanings.items()).replace("-", r"\-")


def man_page():
    parser = full_parser()
    parser.man_short_description = "a disk monitor that compares latency with each device's own baseline"
    about = {"project_name": "iosat", "version": __version__, "manual_title": "User Commands"}
    page = Manpage(parser, format="single-commands-section", _data=about)
    page.add_section("synopsis", "=", "\n.br\n".join(map(str.strip, USAGE.splitlines())))
    for title, text in SECTIONS.items():
        page.add_section(title, ">", text)
    text = str(page).replace(".SH DESCRIPTION", f".SH EXAMPLES\n{tagged_list(EXAMPLES)}.SH DESCRIPTION", 1)
    text = text.replace(".SH SEE ALSO", f".SH FILES\n{tagged_list(FILES)}.SH SEE ALSO", 1)
    return re.sub(r'"\d{4}\\-\d\d\\-\d\d"', '""', text, count=1)  # no date, so that it is reproducible


def main():
    (ROOT / "packaging/iosat.1").write_text(man_page())
    (ROOT / "packaging/iosat.bash").write_text(bash_completion())
    (ROOT / "packaging/_iosat").write_text(zsh_completion())
    for path, text in generated_pages().items():
        path.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
