"""Renders an emulated terminal's screen as an image. Needs Debian's fonts-dejavu-core."""

import re

from PIL import Image, ImageDraw, ImageFont

from tests.support.terminal import Terminal

CELL = (10, 20)
MARGIN = 12
NAMES = ("background", "default", "faint", "red", "green", "cyan", "magenta", "brown")  # pyte calls yellow "brown"
DARK = dict(zip(NAMES, ("#14171c", "#d5dae0", "#7d8590", "#ff6b62", "#5fd07a", "#4fc1d8", "#d79bf2", "#e5c07b")))
LIGHT = dict(zip(NAMES, ("#ffffff", "#1d2329", "#7d8590", "#cc0000", "#4e9a06", "#06989a", "#75507b", "#c4a000")))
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
                ink = colours.get("faint" if cell.italics else cell.fg, colours["default"])
                if cell.reverse:
                    draw.rectangle((x, y, x + width - 1, y + height - 1), ink)
                    ink = colours["background"]
                if cell.data and cell.data in BLOCKS:
                    draw.rectangle(
                        (x, y + height - height * (BLOCKS.index(cell.data) + 1) // 8, x + width - 1, y + height - 1),
                        ink,
                    )
                else:
                    draw.text((x, y), cell.data, ink, FONTS[cell.bold])
        return image
