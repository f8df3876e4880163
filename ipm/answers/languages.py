"""Other languages' digits and punctuation, their words for "answer", and the words that change a number."""

import re
import unicodedata
from contextlib import suppress

_DIGITS = {code: str(unicodedata.decimal(chr(code))) for code in range(0x660, 0x1000) if chr(code).isdecimal()}
_FULL_WIDTH = {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}
_PLAIN = _DIGITS | _FULL_WIDTH | {0x3000: " ", 0x3001: ",", 0x3002: ".", 0x066B: ".", 0x066C: ","}

# By language. The last of each table write numbers as English does.
ANSWER_WORDS = {
    **{"de": "antwort", "nl": "antwoord", "fr": "réponse", "es": "respuesta", "pt": "resposta", "it": "risposta"},
    **{"pl": "odpowiedź", "tr": "cevap", "id": "jawaban", "da": "svar", "ru": "ответ", "uk": "відповідь"},
    "en": "उत्तर|الجواب|الإجابة|答案|回答|答え|答|정답|답",
}
ANSWER_IS = {
    **{"de": "antwort[ ](?:ist|lautet)", "fr": "réponse[ ]est", "es": "respuesta[ ]es", "pt": "resposta[ ]é"},
    **{"it": "risposta[ ]è", "en": "答案[是为為选選]|故[选選]|答えは|正解は|정답은"},
}

_SCALES_BY_POWER = {
    2: "hundred hundert 百 백",
    3: "thousand tausend mille mila тысяч тысяча тысячи тыс 千 천",
    4: "万 萬 만",
    5: "lakh lakhs",
    6: "million millions millionen mio millón millones milhão milhões milione milioni miljoen млн 百万 百萬 백만",
    7: "crore crores 千万 千萬 천만",
    8: "亿 億 억",
    9: "billion milliarde milliarden milliard milliards mrd miliardo miliardi miljard млрд",
    12: "trillion",
}
SCALES = {word: 10**power for power, words in _SCALES_BY_POWER.items() for word in words.split()}
_SPACED = "|".join(word for word in SCALES if word < "\u3000")
_JOINED = "|".join(sorted((word for word in SCALES if word >= "\u3000"), key=len, reverse=True))
# 千克 is a kilogram, and 百分 a percentage.
SCALE = rf"(?u:(?:(?<=[ ])(?:{_SPACED})(?!\w)|(?:{_JOINED})(?![克米瓦卡焦帕分])))"

# Straight after a number, one of these makes it another number.
CHANGES_AFTER = re.compile(
    r"""[ -]*+(?:
        (?:hundred|thousand|myriad|tausend|hundert|duizend|tusen|tysi|тыс|миллио|миллиар|млн|млрд|lakh|crore)\w*+
      | (?:mill?[ij]?[oó]|milh[õã]|milj|mill?[iy]ar|b[ií]ll?[ihj]?[oóõã]|trill?io|quadrill|quintill)\w*+
      | (?:mil|mille|mila|mn|mln|mio|mrd|bn|grand(?![ ][a-z])|lacs?)\b
      | (?:dozens|dutzend|douzaines?|docenas?|ribu|juta|triệu|nghìn)\b
      | (?:nicht|değil|niet|нет|नहीं|हज़ार|हजार|लाख|करोड़|ألف|آلاف|مليون|ملايين|مليار)(?!\w)
      | [十百千万萬亿億兆천만억백](?![克米瓦卡焦帕分]) | 分之 | 割 | 多 | 以[上下] | 未満
      | [でじ][はゃ](?:ない|ありません) | [이가]?[ ]?아[니닙]
    )""",
    re.VERBOSE | re.IGNORECASE,
)
# Before a number, in its sentence, one of these denies it, bounds it or makes it another.
CHANGES_BEFORE = re.compile(
    r"""\b(?:
        nicht|kein\w*+|niet|geen|pas|non(?!-)|não|nunca|nie|inte|ikke|ej|bukan|tidak|không|не|нет|नहीं|ليس|ليست
      | moins|menos|meno|weniger|mehr|über|unter|mindestens|höchstens|plus[ ]de|más|mais[ ]de|più
      | минус|более|менее|больше|меньше
      | vielleicht|peut-être|quizás?|talvez|forse|возможно
      | hälfte|moitié|mitad|metade|metà|wurzel|racine|raíz|raiz|radice
    )\b | [不非没沒负負] | 超过|超過|大于|小于|少于|多于|至少|最多|可能|也许|根号|分之|マイナス|마이너스""",
    re.VERBOSE | re.IGNORECASE,
)


def plain_width(text: str) -> str:
    """Put ASCII for full-width characters and for other scripts' digits. Every character keeps its place."""
    return text if text.isascii() else text.translate(_PLAIN)


def in_plain_digits(words: str, marker: str) -> str:
    """Rewrite numbers as the marker's language means them: after "Antwort:", 70.000 is 70000 and 2,5 is 2.5."""
    language = next((name for name, word in ANSWER_WORDS.items() if word in marker.lower()), "en")

    def plain(number: re.Match[str]) -> str:
        from babel.numbers import parse_decimal

        with suppress(ValueError, ArithmeticError):
            return str(parse_decimal(number[0], language, strict=True))
        return number[0]

    return words if language == "en" else re.sub(r"\d{1,20}+(?:[.,]\d{1,20}+){1,6}+", plain, words)


def in_digits(text: str) -> str:
    """Put digits for English number words. Within a sentence, "one" and "second" are more likely no numbers."""
    from text_to_num import alpha2digit

    spelt: str = alpha2digit(text.encode(errors="replace").decode(), "en", 0 if len(text.split()) < 3 else 2)
    return text if re.search(r"\d(?:st|nd|rd|th)", spelt) else spelt
