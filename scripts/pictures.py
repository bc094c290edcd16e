"""Renders an emulated terminal's screen as an image. Needs Debian's fonts-dejavu-core."""

import re

from PIL import Image, ImageDraw, ImageFont

from tests.support.terminal import Terminal

CELL = (10, 20)
MARGIN = 12
# The terminal's own colours, from the Tango palette. pyte calls yellow "brown", and gives other colours in hex.
TANGO = {"black": "#2e3436", "red": "#cc0000", "green": "#4e9a06", "brown": "#c4a000", "magenta": "#75507b"}
TANGO |= {"cyan": "#06989a", "brightblue": "#729fcf", "brightwhite": "#eeeeec", "white": "#d3d7cf", "faint": "#888a85"}
DARK = {**TANGO, "background": "#1c1c1c", "default": "#d3d7cf"}
LIGHT = {**TANGO, "background": "#ffffff", "default": "#2e3436"}
BLOCKS = "▁▂▃▄▅▆▇█"
FONTS = [ImageFont.truetype(name, 16) for name in ("DejaVuSansMono.ttf", "DejaVuSansMono-Bold.ttf")]


class PicturedTerminal(Terminal):
    def feed(self, data):
        """Replace faint text with italics, because pyte does not support faint. `picture` draws italics as faint."""
        super().feed(re.sub(rb"(?<=\x1b\[)2(?=(;\d+)*m)", b"3", data))

    def picture(self, colours=DARK):
        width, height = CELL
        image = Image.new(
            "RGB",
            (self.screen.columns * width + 2 * MARGIN, self.screen.lines * height + 2 * MARGIN),
            colours["background"],
        )
        draw = ImageDraw.Draw(image)
        for row in range(self.screen.lines):
            for column in range(self.screen.columns):
                cell, x, y = self.screen.buffer[row][column], MARGIN + column * width, MARGIN + row * height
                ink = colours.get("faint" if cell.italics else cell.fg, f"#{cell.fg}")
                paper = colours.get("background" if cell.bg == "default" else cell.bg, f"#{cell.bg}")
                ink, paper = (paper, ink) if cell.reverse else (ink, paper)
                draw.rectangle((x, y, x + width - 1, y + height - 1), paper)
                if cell.data and cell.data in BLOCKS:
                    draw.rectangle(
                        (x, y + height - height * (BLOCKS.index(cell.data) + 1) // 8, x + width - 1, y + height - 1),
                        ink,
                    )
                elif cell.data != " ":
                    draw.text((x, y), cell.data, ink, FONTS[cell.bold])
        return image
