import pytest

from iotop_sat.ui.keyboard import Key, Keyboard, Paste


def read(*pieces):
    """Feed each piece to a new parser, and return the keys and pastes. A piece of None is a timeout."""
    keyboard = Keyboard()
    return [each for piece in pieces for each in (keyboard.give_up() if piece is None else keyboard.feed(piece))]


def keys(*names):
    return list(map(Key, names))


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("q\r\n日\x7f\x03", keys("q", "enter", "日", "backspace", "ctrl+c")),
        (
            "\x1b[A\x1bOB\x1b[1;5C\x1b[6~\x1b[1~\x1bOP\x1b[[A",
            keys("up", "down", "right", "pagedown", "home", "f1", "f1"),
        ),
        ("\x1bq", keys("escape", "q")),
        ("\x1b[1114112u\x1b[97;1;99999999u\x1b[?1;2c\x1b]11;rgb:f/f/f\x1b\\q", keys("q")),
        ("a\x1b[200~ls\r\x1b[A\x1b[201~b", [Key("a"), Paste("ls\r\x1b[A"), Key("b")]),
        ("\x1b[200~ls\x03", [Paste("ls"), Key("ctrl+c")]),
    ],
)
def test_input_is_parsed_the_same_however_it_is_split_between_reads(typed, expected):
    assert read(typed) == expected
    for at in range(len(typed)):
        if typed[at - 1 : at + 1] != "\r\n":
            assert read(typed[:at], typed[at:]) == expected


def test_a_timeout_ends_a_lone_escape_a_broken_sequence_and_an_unclosed_paste():
    assert read("\x1b", None, "\x1b[12;", None, "\x1b[200~ls", None, "q") == [Key("escape"), Paste("ls"), Key("q")]


def test_the_rest_of_a_timed_out_paste_is_not_read_as_keys():
    assert read("\x1b[200~l", None, "s\r\x1b[201~") == [Paste("l"), Paste("s\r")]
