"""`picture.py FILE COMMAND...` runs the demo on an emulated terminal, and draws it in mid-wait and once it is done."""

import contextlib
import fcntl
import html
import itertools
import os
import pathlib
import pty
import select
import struct
import subprocess
import sys
import termios

import pyte

COLUMNS, ROWS = 130, 60
CELL_WIDTH, CELL_HEIGHT, MARGIN = 8, 18, 14
# What the screen shows at each moment that is drawn.
MOMENTS = ["not found", "Duration"]
COLOURS = {"default": "#d8dee9", "green": "#a3be8c", "brown": "#ebcb8b", "blue": "#81a1c1", "magenta": "#b48ead"}

Line = list[pyte.screens.Char]


def table(screen: pyte.Screen) -> list[Line]:
    """The rows of Pulumi's table of resources."""
    top = next(row for row, text in enumerate(screen.display) if text.split()[:2] == ["Type", "Name"])
    rows = itertools.takewhile(lambda row: screen.display[row].strip(), range(top, ROWS))
    return [[screen.buffer[row][column] for column in range(COLUMNS)] for row in rows]


def record(command: list[str]) -> list[list[Line]]:
    screen, (ours, theirs) = pyte.Screen(COLUMNS, ROWS), pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", ROWS, COLUMNS, 0, 0))
    stream, tables = pyte.ByteStream(screen), list[list[Line]]()
    environment = {key: value for key, value in os.environ.items() if key != "CI"} | {"TERM": "xterm"}
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment) as demo:
        os.close(theirs)
        # Reading fails once the other end has closed.
        with contextlib.suppress(OSError):
            while True:
                stream.feed(os.read(ours, 65536))
                is_drawn = not select.select([ours], [], [], 0.02)[0]
                if is_drawn and len(tables) < len(MOMENTS) and MOMENTS[len(tables)] in "".join(screen.display):
                    tables.append(table(screen))
    if demo.returncode != 0 or len(tables) < len(MOMENTS):
        raise SystemExit("\n".join(["the demo did not get that far:", *screen.display]).rstrip())
    return tables


def draw(lines: list[Line]) -> str:
    texts, width = [], 0
    for row, line in enumerate(lines, 1):
        for (colour, is_blank), run in itertools.groupby(
            enumerate(line), lambda cell: (cell[1].fg, cell[1].data == " ")
        ):
            cells = list(run)
            if not is_blank:
                word, width = html.escape("".join(cell.data for _, cell in cells)), max(width, cells[-1][0] + 1)
                place = f'x="{MARGIN + cells[0][0] * CELL_WIDTH}" y="{MARGIN // 2 + row * CELL_HEIGHT}"'
                fill = COLOURS.get(colour.removeprefix("bright"), COLOURS["default"])
                texts.append(f'<text {place} textLength="{len(cells) * CELL_WIDTH}" fill="{fill}">{word}</text>')
    size = f'width="{width * CELL_WIDTH + 2 * MARGIN}" height="{len(lines) * CELL_HEIGHT + 2 * MARGIN}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="monospace" font-size="13.3">'
    return "\n".join([start, f'<rect {size} rx="6" fill="#242933"/>', *texts, "</svg>\n"])


waiting, done = record(sys.argv[2:])
pathlib.Path(sys.argv[1]).write_text(draw([*waiting, [], *done]))
