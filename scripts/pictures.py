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
# Lines are drawn, as a terminal does, because the font's do not reach the edges of a cell.
LEFT, RIGHT, UP, DOWN = (-1, 0), (1, 0), (0, -1), (0, 1)
STROKES = {"─": (LEFT, RIGHT), "│": (UP, DOWN), "┤": (LEFT, UP, DOWN), "├": (RIGHT, UP, DOWN)}
STROKES |= {"╭": (RIGHT, DOWN), "╮": (LEFT, DOWN), "╰": (RIGHT, UP), "╯": (LEFT, UP)}
FONTS = [ImageFont.truetype(name, 16) for name in ("DejaVuSansMono.ttf", "DejaVuSansMono-Bold.ttf")]


class PicturedTerminal(Terminal):
    def feed(self, data):
        """Replace faint text with italics, because pyte does not support faint. `picture` draws italics as faint."""
        super().feed(re.sub(rb"(?<=\x1b\[)2(?=(;\d+)*m)", b"3", data))

    def picture(self, colours=DARK):
        width, height = CELL
        corner = self.screen.buffer[self.screen.lines - 1][0].bg
        size = (self.screen.columns * width + 2 * MARGIN, self.screen.lines * height + 2 * MARGIN)
        image = Image.new("RGB", size, colours["background"] if corner == "default" else f"#{corner}")
        draw = ImageDraw.Draw(image)
        for row in range(self.screen.lines):
            for column in range(self.screen.columns):
                cell, x, y = self.screen.buffer[row][column], MARGIN + column * width, MARGIN + row * height
                ink = colours.get("faint" if cell.italics else cell.fg, f"#{cell.fg}")
                paper = colours.get("background" if cell.bg == "default" else cell.bg, f"#{cell.bg}")
                ink, paper = (paper, ink) if cell.reverse else (ink, paper)
                draw.rectangle((x, y, x + width - 1, y + height - 1), paper)
                if cell.data in STROKES:
                    centre = (x + width // 2, y + height // 2)
                    for right, down in STROKES[cell.data]:
                        draw.line((centre, (centre[0] + right * width // 2, centre[1] + down * height // 2)), ink)
                elif cell.data and cell.data in BLOCKS:
                    draw.rectangle(
                        (x, y + height - height * (BLOCKS.index(cell.data) + 1) // 8, x + width - 1, y + height - 1),
                        ink,
                    )
                elif cell.data != " ":
                    draw.text((x, y), cell.data, ink, FONTS[cell.bold])
        return image

    def numbered(self, titles):
        """Return the picture with a number after the first place where each of the titles appears."""
        image, (width, height), radius = self.picture(), CELL, 13
        draw = ImageDraw.Draw(image)
        for number, title in enumerate(titles, 1):
            row, text = next((row, text) for row, text in enumerate(self.screen.display) if title in text)
            end = re.compile(re.escape(title.rstrip()) + r"\w*").search(text, text.index(title)).end()
            x, y = MARGIN + (end + 1.8) * width, MARGIN + (row + 0.5) * height
            draw.ellipse((x - radius, y - radius, x + radius, y + radius), "#ffffff")
            draw.text((x, y), str(number), "#000000", FONTS[True], anchor="mm")
        return image
