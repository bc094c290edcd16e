"""The configuration file: what it changes, and how a mistake in it is reported."""

import json

import pytest

from iotop_sat.base.errors import IosatError
from iotop_sat.data.events import ClassDeclared, DevicesSeen
from iotop_sat.data.health import FilesystemHealth, FreeSpace
from iotop_sat.data.metadata import DeviceMetadata
from iotop_sat.data.settings import Settings
from iotop_sat.data.targets import Targets
from iotop_sat.judge.scope import Scope
from iotop_sat.output.as_json import json_line
from iotop_sat.storage import config
from tests.support.running import iosat, json_lines, refusal
from tests.support.synthetic import Rig
from tests.support.trees import Tree

VALID = """# Défauts
[options]
interval = 0.1
[classes]
"sd[ab]" = "hdd"
[expected]
hidden = ["sdb"]
full = ["/srv/cache/"]
"""
SETTINGS = Settings((("sd[ab]", "hdd"),), hidden=("sdb",), full=("/srv/cache",))


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("IOSAT_CONFIG", str(tmp_path / "iosat.toml"))
    return tmp_path / "iosat.toml"


@pytest.mark.parametrize("content", [VALID.encode(), VALID.replace("\n", "\r\n").encode("utf-8-sig")])
def test_a_file_is_read_as_any_editor_saves_it(file, content):
    file.write_bytes(content)
    assert config.load_config() == ({"interval": 0.1}, SETTINGS, ())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('\n[classes]\nsda = "ssd"\nsdb = "fast"', 'line 4: sdb must be "nvme", "ssd", "cloud" or "hdd"'),
        (
            "[expected]\n# limit = 1\nlimit = []",
            "line 3: [expected] has no key called limit; use hidden, full or limits",
        ),
        ('[expected]\nfull = "/srv"', 'line 2: full must be a list of names in quotes, such as ["/srv/cache"]'),
        ("[options]\n\n[option]", "line 3: option is not a section; use [options], [classes] or [expected]"),
        ('[classes]\n"/data" = "ssd"', "line 2: /data is not a device"),
        ("# top\ntrace = true", "line 2: trace belongs under [options]"),
        ('[options]\nascii = "yes"', "line 2: ascii must be true or false"),
        ("[options]\ninterval = nan", "line 2: interval must be a number of seconds"),
        ("[options]\nclass = ssd", "line 2"),
        ("[options]\n# caf\udce9", "line 2: this is not UTF-8"),
        ("#" * 300_000, "is over 256K"),
    ],
    ids=range(11),
)
def test_a_mistake_is_reported_with_its_line_and_the_choices(file, content, message):
    file.write_bytes(content.encode(errors="surrogateescape"))
    with pytest.raises(IosatError) as raised:
        config.load_config()
    assert str(raised.value).startswith(str(file))
    assert message in str(raised.value)


def test_a_mistake_stops_the_monitor_and_makes_a_check_unknown(file):
    file.write_text("[nope]")
    assert "line 1" in refusal("--json", 0.1, 1)
    assert iosat("check", status=3).stdout.startswith(f"IOSAT UNKNOWN - {file}, line 1")


def test_the_users_file_overrides_options_and_adds_to_the_lists(tmp_path, monkeypatch):
    monkeypatch.delenv("IOSAT_CONFIG")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setattr(config, "SYSTEM_FILE", str(tmp_path / "system.toml"))
    Tree(tmp_path).write("system.toml", VALID)
    Tree(tmp_path).write("iosat/config.toml", '[options]\ninterval = 2\n[expected]\nhidden = ["loop*"]')
    assert config.load_config() == ({"interval": 2}, SETTINGS._replace(hidden=("sdb", "loop*")), ())


def test_settings_are_recorded_so_that_a_replay_elsewhere_agrees(file, tmp_path, monkeypatch):
    tree = Tree(tmp_path)
    tree.device("sda", "8:0")
    file.write_text('[expected]\nhidden = ["sda"]')
    for name, value in tree.env.items():
        monkeypatch.setenv(name, value)
    live = json_lines(iosat("--json", 0.1, 2, "--record", tmp_path / "r.iosat").stdout)
    file.write_text("")
    assert json_lines(iosat("replay", "--json", tmp_path / "r.iosat").stdout) == live
    assert "None of the watched devices" in live[-1]["verdict"]


def line_of(rig, scope=None):
    return json.loads(json_line(rig.snapshots[-1], scope or Scope()))


def test_a_hidden_device_is_not_judged_unless_it_is_asked_for():
    rig = Rig("sda", "sdb")
    rig.run(6, "sdb", events=[SETTINGS], reads=10, read_ms=500)
    assert (line_of(rig)["state"], line_of(rig)["devices"]) == ("idle", [])
    assert line_of(rig, Scope(show_all=True))["state"] == line_of(rig, Scope(Targets(("sdb",))))["state"] == "slow"


@pytest.mark.parametrize(
    ("declared", "state"),
    [((), "ok"), ([ClassDeclared("nvme")], "ok"), ([ClassDeclared("nvme", Targets(("sda",)))], "slow")],
)
def test_a_configured_class_yields_only_to_a_class_given_for_a_target(declared, state):
    rig = Rig()
    rig.run(6, events=[SETTINGS, *declared], reads=20, read_ms=18)
    assert line_of(rig)["state"] == state


def test_a_filesystem_that_is_full_on_purpose_raises_no_alert():
    rig = Rig()
    full = (FilesystemHealth(mount, "ext4", space=FreeSpace(1 << 30, 0)) for mount in ("/srv/cache", "/srv"))
    rig.tick(events=(SETTINGS, DevicesSeen((DeviceMetadata("sda"),))), records={"filesystems": tuple(full)})
    assert [each["mount"] for each in line_of(rig)["problems"]] == ["/srv"]
