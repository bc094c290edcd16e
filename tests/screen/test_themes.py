"""The themes are legible, and the choice is remembered."""

import pytest
from rich.color import Color

from iotop_sat.base.errors import IosatError
from iotop_sat.data.settings import THEMES
from iotop_sat.render import text
from iotop_sat.storage.config import load_config, save_theme
from iotop_sat.ui.host import Host
from iotop_sat.ui.themes import TERMINAL, role_styles
from tests.screen.conftest import shown


def luminance(colour: Color):
    """As WCAG 2 defines it."""
    linear = (
        each / 12.92 if each <= 0.04045 else ((each + 0.055) / 1.055) ** 2.4
        for each in colour.get_truecolor().normalized
    )
    return sum(weight * each for weight, each in zip((0.2126, 0.7152, 0.0722), linear))


@pytest.mark.parametrize(("theme", "least"), [("dark", 4.5), ("light", 4.5), ("high-contrast", 7)])
def test_all_text_has_the_contrast_that_wcag_asks_for(theme, least):
    for role, style in role_styles(theme).items():
        darker, lighter = sorted(map(luminance, (style.color, style.bgcolor)))
        assert (lighter + 0.05) / (darker + 0.05) >= (3 if role.endswith(text.CHART) else least), role


@pytest.mark.parametrize("theme", THEMES)
def test_each_state_has_a_colour_of_its_own(theme):
    roles = (text.GOOD, text.BUSY, text.DOUBTFUL, text.PENDING, text.ALARMING, text.CHART)
    assert len({role_styles(theme)[role].color for role in roles}) == len(roles)


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setenv("IOSAT_CONFIG", str(path := tmp_path / "new/config.toml"))
    return path


async def test_t_switches_the_theme_and_saves_it(demo, config):
    async with shown(demo, host=Host(save_theme=save_theme)) as screen:
        assert "light, and is saved in" in await screen.after("T")
        assert screen.app.theme == "light"
    assert load_config().options == {"theme": "light"}


@pytest.mark.parametrize("options", ["", '[options]\ntheme = "dark"  # mine\n', "options.ascii = true\n"])
def test_saving_keeps_the_rest_of_the_file(config, options):
    config.parent.mkdir()
    config.write_text(f'# Notes\n{options}[classes]\nsda = "hdd"  # the old one\n')
    save_theme(TERMINAL)
    assert (load_config().options["theme"], load_config().settings.classes) == (TERMINAL, (("sda", "hdd"),))
    assert config.read_text().count("#") == 2 + options.count("#")


def test_a_file_with_a_mistake_is_left_alone(config):
    config.parent.mkdir()
    config.write_text("[options\n")
    with pytest.raises(IosatError, match="not valid TOML"):
        save_theme("light")
    assert config.read_text() == "[options\n"
