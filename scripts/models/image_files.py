"""Records what PIL makes of small image files and of resizings, for the tests of oa/images.

With --photos, it records those files and many more resizings instead, which is too much to commit.
"""

import argparse
import base64
import io
import json
import random
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps, PngImagePlugin

FILTERS = range(6)
WIDTH, HEIGHT = 19, 13


def pattern(width: int, height: int) -> Image.Image:
    """Noise that Go can make too."""
    index = np.arange(width * height * 3, dtype=np.uint64)
    levels = (index * index * np.uint64(2654435761) >> np.uint64(13)).astype(np.uint8)
    return Image.fromarray(levels.reshape(height, width, 3))


def saved(image: Image.Image, kind: str, **options: Any) -> bytes:
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def deep_png(colour_type: int, samples: int, transparency: bytes = b"") -> bytes:
    """PIL reads these 16-bit kinds, and writes only one of them."""

    def chunk(kind: bytes, body: bytes) -> bytes:
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    noise = np.random.default_rng(colour_type)
    values = noise.integers(0, 1 << 16, (4, 5 * samples)) >> noise.integers(0, 12, (4, 5 * samples))
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 5, 4, 16, colour_type, 0, 0, 0))
    clear = chunk(b"tRNS", transparency) if transparency else b""
    return b"\x89PNG\r\n\x1a\n" + header + clear + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def exif(orientation: int, endian: str = ">") -> bytes:
    tags = Image.Exif()
    tags.endian = endian
    tags[0x10F], tags[0x112] = "maker", orientation
    return tags.tobytes()


def small_files() -> Iterator[tuple[str, bytes]]:
    colour, tiny = pattern(7, 5).resize((WIDTH, HEIGHT)), pattern(5, 3)
    clear = tiny.copy()
    clear.putalpha(tiny.getchannel(0).point(lambda level: level // 128 * level))
    for mode in ("1", "L", "LA", "P", "RGB", "RGBA"):
        yield f"{mode}.png", saved(clear.convert(mode), "PNG")
    yield "palette-alpha.png", saved(tiny.quantize(4), "PNG", transparency=bytes([0, 100, 255]))
    yield "colour-key.png", saved(tiny, "PNG", transparency=tiny.getpixel((1, 1)))
    for name, colour_type, samples in (("grey", 0, 1), ("colour", 2, 3), ("grey-alpha", 4, 2), ("alpha", 6, 4)):
        yield f"deep-{name}.png", deep_png(colour_type, samples)
    yield "deep-grey-key.png", deep_png(0, 1, b"\0\1")
    for orientation in range(10):
        yield f"exif-{orientation}.png", saved(tiny, "PNG", exif=exif(orientation, "<>"[orientation % 2]))
    xmp, profile = '<x tiff:Orientation="8"/>', exif(6)
    for name, key, text in (
        ("xmp", "XML:com.adobe.xmp", PngImagePlugin.iTXt(xmp)),
        ("profile", "Raw profile type exif", f"\nexif\n{len(profile):8}\n{profile.hex()}\n"),
    ):
        texts = PngImagePlugin.PngInfo()
        texts.add_text(key, text, zip=True)
        yield f"{name}.png", saved(tiny, "PNG", pnginfo=texts)

    for subsampling in ("4:4:4", "4:2:2", "4:2:0"):
        yield f"{subsampling.replace(':', '')}.jpg", saved(colour, "JPEG", subsampling=subsampling, optimize=True)
    for mode in ("L", "CMYK"):
        yield f"{mode}.jpg", saved(colour.convert(mode), "JPEG", optimize=True)
    variants: dict[str, dict[str, Any]] = {
        "progressive": {"progressive": True},
        "restarts": {"restart_marker_blocks": 1},
        "rgb": {"keep_rgb": True},
        "exif": {"exif": exif(6)},
        "xmp": {"xmp": xmp.encode()},
    }
    for name, options in variants.items():
        yield f"{name}.jpg", saved(colour, "JPEG", optimize=True, **options)
    yield "narrow.jpg", saved(pattern(4, 6), "JPEG", optimize=True)


def loaded(data: bytes) -> Image.Image:
    """What transformers' load_image does."""
    return ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB")


def resizings(count: int, longest: int) -> Iterator[dict[str, Any]]:
    draw = random.Random(0)
    fixed = [(640, 480, 341, 256), (9, 9, 9, 9), (3, 700, 24, 24), (700, 3, 24, 24), (30, 20, 30, 7), (1, 1, 5, 4)]
    drawn = [tuple(round(longest ** draw.random()) for _ in range(4)) for _ in range(count)]
    for sizes in fixed + drawn:
        source = pattern(*sizes[:2])
        sums = [zlib.crc32(source.resize((sizes[2], sizes[3]), f).convert("RGBA").tobytes()) for f in FILTERS]
        yield {"sizes": sizes, "checksums": sums}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--photos", type=Path, nargs="+")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    files = [(path.name, path.read_bytes()) for path in args.photos] if args.photos else small_files()
    lines = []
    for name, data in files:
        image = loaded(data)
        file, pixels = (base64.b64encode(part).decode() for part in (data, image.tobytes()))
        lines.append({"name": name, "file": file, "width": image.width, "pixels": pixels})
    cases = resizings(1000, 1500) if args.photos else resizings(20, 100)
    for name, records in (("files", lines), ("resizings", list(cases))):
        (args.folder / f"{name}.json").write_text("[\n" + ",\n".join(map(json.dumps, records)) + "\n]\n")


if __name__ == "__main__":
    main()
