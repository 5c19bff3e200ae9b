"""Makes varied lines of text to compare tokenizers on."""

# Look-alike characters are the point here.
# ruff: noqa: RUF001

import argparse
import inspect
import random
import unicodedata

PROSE = [
    "It's what they've said: we'll see, I'm sure you'd agree, but DON'T think SHE'S right; they'Re not. 'ſ 'tis",
    "Café naïve façade señor Ångström smörgåsbord Straße ẞ İstanbul ıspanak Việt Nam đường Łódź čeština",
    "ΟΔΥΣΣΕΥΣ Οδυσσεύς Привет, мир! Ёлка Հայերեն ქართული",
    "自然语言处理很有趣。 日本語のテキスト、カタカナがぎ。 한국어 형태소 𠮷野家 ｆｕｌｌ ﾊﾝｶｸﾞ",
    "مَرْحَبًا بالعالم ١٢٣ שָׁלוֹם नमस्ते दुनिया ज़रूर ४२ வணக்கம் கொ สวัสดีน้ำ བོད་",
    "😀 👍🏽 👨‍👩‍👧 🇯🇵 ❤️ 1️⃣ 🫨 ™ © → ∑ ≠",
    "3.14159 1,000,000 2024-02-29 0x1F 1e-8 ½ x² Ⅷ ① $5 €9.99 100% 1234567890",
    "https://example.org/a_b?c=d&e=f#g me@example.org C:\\dir\\file.txt <b>bold</b> “quoted” — dash… ﬁ ¿qué? a!",
    "[CLS] [SEP] [MASK] [mask] [UNK] <|endoftext|> <|im_start|> <|im_end|> <|endof <mask> ##ing unaffable",
]
WORDS = " ".join(PROSE).split(" ")
SPACES = [" "] * 12 + ["", "", "  ", "    ", "\t", "\n", "\r\n", " \n ", "\n\n", "\xa0", "\u3000", "\u2028", "\x85"]
ODD = "\x00\x01\x04\x0b\x0c\x1c\x1f\x7f\xad\u200b\u200d\u202e\ufeff\ufffd\ue000\u0301\u0323\u034f\U0010ffff"
CODE = inspect.getsource(argparse).splitlines()


def any_character(rng: random.Random) -> str:
    code = rng.randrange(rng.choice([0x80, 0x800, 0x3400, 0x10000, 0x20000, 0x34000]))
    return "?" if 0xD800 <= code < 0xE000 else chr(code)


def word(rng: random.Random) -> str:
    chosen, kind = rng.choice(WORDS), rng.randrange(40)
    match kind:
        case 0 | 1:
            return chosen.upper()
        case 2 | 3:
            return unicodedata.normalize("NFD", chosen)
        case 4 | 5:
            return chosen + rng.choice(ODD) + rng.choice(WORDS)
        case 6 | 7 | 8:
            return "".join(any_character(rng) for _ in range(rng.randint(1, 6)))
        case 9:
            return chosen * rng.randint(2, 30)
        case 10:
            return chosen + "".join(chr(rng.randrange(0x300, 0x370)) for _ in range(rng.randint(1, 50)))
        case _:
            return chosen


def varied_lines(count: int) -> list[str]:
    """Returns prose in many scripts, source code, and seeded mixtures with odd spaces and rare characters."""
    rng = random.Random(1)
    lines = ["", " ", "  two  spaces \n\n\t end!\r\n  ", f"a{ODD}b --- ...", "e" + "\u0301\u0323" * 17, *PROSE]
    while len(lines) < count:
        if len(lines) % 4 == 0:
            start = rng.randrange(len(CODE))
            lines.append("\n".join(CODE[start : start + rng.randint(1, 3)]))
        else:
            lines.append("".join(word(rng) + rng.choice(SPACES) for _ in range(rng.randint(1, 16))))
    return lines[:count]


def every_character() -> list[str]:
    """Returns lines that put each character of the planes in use between a letter and a digit."""
    codes = [*range(0xD800), *range(0xE000, 0x34000), *range(0xE0000, 0xE0200)]
    return [" ".join(f"a{chr(code)}1" for code in codes[start : start + 64]) for start in range(0, len(codes), 64)]
