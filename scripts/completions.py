"""Generate the bash and zsh completions with shtab, and add what it lacks: device names, and a TARGET as first word."""

import shtab

from iotop_sat.cli.parser import full_parser

# shtab treats the results of a function as file names only if the function's name contains "_file".
TARGET = {"bash": "_iosat_devices_and_files", "zsh": "_iosat_devices_and_files"}
COMPLETERS = {
    **dict.fromkeys(("target", "targets"), TARGET),
    **dict.fromkeys(("file", "files", "output", "record", "textfile"), shtab.FILE),
    "dir": shtab.DIRECTORY,
}
# With nothing typed, the files of the current directory would bury the commands and the devices.
BASH_FUNCTION = """_iosat_devices_and_files() {
  local device
  for device in /sys/class/block/"$1"*; do
    [[ -e $device && $1 != */* ]] && echo "${device##*/}"
  done
  [[ -z $1 ]] || compgen -f -- "$1"
}"""
ZSH_FUNCTION = """_iosat_devices_and_files() {
  local -a devices=(/sys/class/block/*(N:t))
  _alternative 'devices:device:compadd -a devices' ${PREFIX:+files:path:_files}
}"""


def _with_completers(parser):
    for action in parser._actions:
        if action.dest in COMPLETERS:
            action.complete = COMPLETERS[action.dest]
        for inner in action.choices.values() if isinstance(action.choices, dict) else ():
            _with_completers(inner)
    return parser


def _script(shell, function, edits):
    text = shtab.complete(_with_completers(full_parser()), shell, preamble=function)
    for old, new in edits.items():
        assert old in text, f"shtab's output has changed: {old}"
        text = text.replace(old, new)
    return text


def bash_completion():
    first_word = "_shtab_iosat_pos_0_nargs=A...\n"
    return _script("bash", BASH_FUNCTION, {first_word: f"{first_word}_shtab_iosat_pos_0_COMPGEN={TARGET['bash']}\n"})


def zsh_completion():
    last_command = "$_shtab_iosat_sweep_options ;;\n"
    monitor = f"_arguments -s ${{_shtab_iosat_options:#[:*]*}} '*: :{TARGET['zsh']}'"
    edits = {
        "  _describe 'iosat commands' _commands\n": f"  _describe 'iosat commands' _commands\n  {TARGET['zsh']}\n",
        last_command: f"{last_command}        *) {monitor} ;;\n",
        '"(*)::': '"*:',  # as shtab writes them, these two complete only the first of several arguments
        '"(*):': '"*:',
    }
    return _script("zsh", ZSH_FUNCTION, edits)
