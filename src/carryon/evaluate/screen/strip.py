"""How a script reads a screenshot.

It can't read letters, so the page also draws what it shows, as JSON, in its top two rows of pixels.
The script then learns nothing that is not in the picture, and loses it when the picture goes.
"""

from base64 import b64decode
from io import BytesIO

import msgspec
from PIL.PngImagePlugin import PngImageFile

ROWS = 2
DRAW = """rows => {
  const centre = element => {
    const box = element.getBoundingClientRect();
    return [Math.round(box.x + box.width / 2), Math.round(box.y + box.height / 2)];
  };
  const all = selector => [...document.querySelectorAll(selector)];
  const shown = {
    title: document.querySelector("h1")?.innerText ?? "",
    text: document.body.innerText,
    places: Object.fromEntries(all("a, button, input").map(e => [e.name || e.innerText, centre(e)])),
    filled: all("input").filter(e => e.value).map(e => e.name),
    focus: document.activeElement.name ?? "",
  };
  const canvas = document.querySelector("canvas") ?? document.createElement("canvas");
  Object.assign(canvas, {width: innerWidth, height: rows});
  canvas.style = "position: fixed; top: 0; left: 0";
  document.body.append(canvas);
  const pixels = new ImageData(innerWidth, rows);
  pixels.data.fill(255);
  const bytes = new TextEncoder().encode(JSON.stringify(shown));
  bytes.forEach((byte, at) => { pixels.data[at + Math.floor(at / 3)] = byte; });  // past each alpha
  canvas.getContext("2d").putImageData(pixels, 0, 0);
}"""


class Shown(msgspec.Struct, frozen=True):
    title: str
    text: str
    places: dict[str, tuple[int, int]]  # of links, buttons and fields, by name
    filled: list[str]  # the fields that are not empty
    focus: str


def read(screenshot: str) -> Shown:
    """`screenshot` is a PNG, in base64."""
    with PngImageFile(BytesIO(b64decode(screenshot))) as picture:
        strip = picture.crop((0, 0, picture.width, ROWS)).convert("RGB").tobytes()
    return msgspec.json.decode(strip.rstrip(b"\xff"), type=Shown)
