"""Reading which option a reply chooses, by its letter or its text."""

import re
from functools import lru_cache

from ipm.answers.bold import standing_bold
from ipm.answers.languages import CHANGES_BEFORE, plain_width
from ipm.answers.mentions import UNUSABLE, Found, Unusable
from ipm.answers.places import MOST_CHARACTERS, Stated, less_label
from ipm.answers.quantities import ALTERNATIVE, undecorated, whole_number
from ipm.answers.reader import TextReading
from ipm.answers.settling import last_answer
from ipm.answers.short import bare_words
from ipm.tasks.task import LETTERS, TextContract

Chosen = str | Unusable | None

_NAMED = r"(?i:(?:option|choice|letter|answer)[ ])"
_LETTER = re.compile(
    rf"""(?:(?i:the)[ ](?={_NAMED}))?(?P<named>{_NAMED})?
    (?: [(\[{{"'<]{{1,2}}[ ]?(?P<bracketed>[A-Za-z])[ ]?[)\]}}"'>]{{1,2}} | (?P<closed>[A-Za-z])\)
      | (?P<bare>[A-Za-z])(?![A-Za-z0-9'\u2019]) )""",
    re.VERBOSE,
)
_AFTER_LETTER = re.compile(
    r"$|[.,:;!/&](?![a-z]\.)|[ ]*+[-\u2013\u2014(]|[ ](?:because|since|as|which|is|or|and)\b|[^ -~]"
)
_JOINT = rf"(?i:and\b|(?:but|(?:al)?though) it(?= (?:could|might|may))|{ALTERNATIVE.pattern})|或者?|[和与及]"
_ANOTHER = re.compile(rf"[ ,.;(]*?(?:[,/&]|{_JOINT})(?:[ ,]|also|{_JOINT})*+")
_LETTER_BESIDE = re.compile(r"[ ]*+(?:[-;\u2013][ ]*+\(?|\()([A-Z])\)?\.?$")
_ENDS_LIST = re.compile(r"[ )]*+(?:$|[.,;/]|(?:or|and)\b)")
# Whatever stands between the verb and the denial, as long as no new clause begins.
_DENIED = re.compile(
    r"[ ,)]*+(?:is|seems|appears|looks|[wc]ould|can|does)(?:(?! (?:because|since|as|and|but|that|wh\w+) )[\w ]){0,40}?"
    r"(?:not|n['\u2019]t|never|wrong|incorrect|false|unlikely|ruled out|eliminated)\b",
    re.IGNORECASE,
)
# A letter that ends a sentence is an option only after such words: "vitamin C" and "so do I" name none.
_LEADS_TO_A_LETTER = (
    r"(?:^|[^A-Za-z /][ ]?|\b(?i:is|be|was|s|as|choose|pick|select|with|for|to|say|guess|leaves|gives|so|thus|therefore"
    r"|hence|probably|likely|definitely|clearly|and|or|nor|not|but|est|es|ist|lautet)[ ])"
)
_IN_SENTENCE = re.compile(rf"\(([A-Z])\)|{_NAMED}([A-Z])\b|{_LEADS_TO_A_LETTER}([A-Z])(?=[.]?$)")
_ENDS_IN_A_LETTER = re.compile(r"\b[A-Z]\)?\.?$")
_DOUBT = re.compile(
    r"\b(?:not|no|never|neither|nor|either|or|if|whether|unless|maybe|perhaps|possibly|might|could|except|but)\b|n't\b"
    r"|\b(?:eliminate|exclude|discard|rule out|(?:first|now|next),? consider)\b"
    f"|(?x:{CHANGES_BEFORE.pattern})",
    re.IGNORECASE,
)
_IS_RIGHT = re.compile(
    r"(?:\(([A-Z])\)|(?<![\w(])([A-Z]))[*]*+ (?:is|seems to be|would be) (?:the )?(?:correct|right|best)\b(?! only)"
)
_SENTENCE_END = re.compile(r"(?<=[a-z)]{2})[.!?][ ]")
_ONLY_A_LETTER = re.compile(r"\(?[A-Z]\)?\.?")
_LISTED = re.compile(r"^[ \t*-]*+\(?([A-Z])[).:]", re.MULTILINE)
_LEAD = " \t*_$:`"


def read_choice(contract: TextContract, text: str, cut_off: bool) -> TextReading | None:
    """Read the letter of the option that the reply chooses."""
    options, text = _options(contract.options), plain_width(text)

    def interpret(place: Stated) -> Found | None:
        if chosen := options.opening(place.words or ""):
            return Found(UNUSABLE if options.is_next_in_list(text[place.end : place.end + 1000], chosen) else chosen)
        chosen = options.within(place.words or "")
        return Found(chosen, weak=place.kind == "sentence") if chosen else None

    letter = last_answer(text, cut_off, interpret)
    if letter is None:
        letter = _unmarked(options, text.strip(), cut_off)
    if not isinstance(letter, str):
        return None
    return TextReading(letter, letter, bool(_ONLY_A_LETTER.fullmatch(less_label(text))))


def read_choices(contract: TextContract, text: str, cut_off: bool) -> TextReading | None:
    """Read the letters of all the options that the reply chooses."""
    options, text = _options(contract.options), plain_width(text)

    def letters_in(words: str) -> Found | None:
        listed = undecorated(words).partition(". ")[0].strip(" .[]{}")
        named = listed if listed.isalpha() and listed.isupper() else re.split(r",? (?:and|&) |[,;] ?", listed)
        letters = {options.opening(each) for each in named}
        return Found("".join(sorted(map(str, letters)))) if letters <= set(options.letters) else None

    letters = last_answer(text, cut_off, lambda place: letters_in(place.words or ""))
    if letters is None and not cut_off and (found := letters_in(text.strip().rpartition("\n")[2][:MOST_CHARACTERS])):
        letters = found.value
    obeys = bool(re.fullmatch(r"[A-Z](?:, ?[A-Z])*+", less_label(text)))
    return TextReading(letters, letters, obeys) if isinstance(letters, str) else None


def _unmarked(options: "_Options", text: str, cut_off: bool) -> Chosen:
    """The choice where no marker states one: the last line's, the first's, the one called right, or the bold one."""
    lines = [line[:MOST_CHARACTERS] for line in map(str.strip, text.split("\n")) if line and not line.startswith("```")]
    if not lines or (cut_off and len(lines) == 1):
        return None
    reviews_options = len(set(_LISTED.findall(text))) > 1
    for line, *neighbour in (lines[:2],) if cut_off else (lines[:-3:-1], lines[:2]):
        is_letter, *others = (_ONLY_A_LETTER.fullmatch(each.strip("*")) for each in (line, *neighbour))
        alone = is_letter and not any(others)
        if (alone or not reviews_options) and (chosen := options.opening(line)):
            *earlier, closing = _SENTENCE_END.split(line)
            if earlier and _ENDS_IN_A_LETTER.search(closing) and options.within(closing) not in (None, chosen):
                return None  # it opens with one option, and ends with another
            return chosen if alone or all(options.opening(each) in (None, chosen) for each in neighbour) else None
    if cut_off:
        return None
    clauses = re.split(r"[.,;:!\n]|\b(?:so|but|and)\b", text[-20_000:])
    named = (m[1] or m[2] for each in clauses if (m := _IS_RIGHT.search(each)) and not _DOUBT.search(each[: m.start()]))
    called_right: set[Chosen] = {letter for letter in named if letter in options.letters}
    in_bold = {options.opening(words) for words in standing_bold(text)} - {None}
    for found in (called_right, in_bold):
        if found:
            return found.pop() if len(found) == 1 else None
    if reviews_options:
        return None if _LISTED.match(lines[-1]) else options.within(lines[-1])
    return options.within(lines[-1]) or options.within(_SENTENCE_END.split(lines[0], maxsplit=1)[0])


class _Options:
    def __init__(self, texts: tuple[str, ...]) -> None:
        self.letters = LETTERS[: len(texts)] or LETTERS
        self._written = dict(zip(self.letters, map(str.strip, texts), strict=False))
        self._texts = {letter: bare_words(text) for letter, text in self._written.items()}
        self._numbers = {letter: whole_number(text, units=False) for letter, text in self._texts.items()}

    def by_text(self, words: str) -> Chosen:
        """The option whose whole text these words are. Two options may differ only in letter case, or be equal."""
        bare = bare_words(words)
        if not bare or (len(bare) == 1 and bare.upper() in self.letters):
            return None
        number = whole_number(bare, units=False)
        for found in (
            [letter for letter, text in self._written.items() if text == words.strip()],
            [letter for letter, text in self._texts.items() if text == bare],
            [letter for letter, value in self._numbers.items() if value is not None and value == number],
        ):
            if found:
                return found[0] if len({self._written[letter] for letter in found}) == 1 else UNUSABLE
        return None

    def opening(self, words: str) -> Chosen:
        """The option that the words begin by naming."""
        if whole := self.by_text(words):
            return whole
        words = undecorated(words).replace("*", "").replace("$", "").replace("__", "").strip(_LEAD)
        letter, rest = self._letter(words)
        if words.startswith("A:") and not bare_words(rest[1:]).startswith(self._texts.get("A", "")):
            return None if "A:" in rest else self.opening(rest[1:])  # as in "Q: ... A: ..."
        if letter is None:
            return self._text_then_remark(words)
        said = rest.lstrip(" .:,-\u2013\u2014")
        own = self._texts.get(letter, "")
        if own and bare_words(said).startswith(own):
            rest = said[at + len(own) :] if (at := said.lower().find(own)) >= 0 else ""
        elif self.by_text(said.strip("()")) not in (None, letter):
            return UNUSABLE  # one option's letter, and another's text
        return None if _DENIED.match(rest) else UNUSABLE if self._offers_another(letter, rest) else letter

    def within(self, sentence: str) -> Chosen:
        """The one option that a plain sentence names."""
        sentence = undecorated(sentence)
        named = [match for match in _IN_SENTENCE.finditer(sentence) if match[match.lastindex or 0] in self.letters]
        if named:
            letters = {match[match.lastindex or 0] for match in named}
            before, letter = sentence[: named[0].start(named[0].lastindex or 0)], min(letters)
            after = sentence[named[0].end() :].lower().removeprefix(f" {self._texts.get(letter)}")
            doubted = _DOUBT.search(before) or _DENIED.match(after)
            return letters.pop() if len(letters) == 1 and not doubted and "?" not in sentence else None
        bare = f" {bare_words(sentence)} "
        held = {letter: text for letter, text in self._texts.items() if len(text) > 1 and _holds(bare, text)}
        letter = max(held, key=lambda letter: len(held[letter]), default="")
        if not letter or (_DOUBT.fullmatch(held[letter]) and not bare.endswith(f" {held[letter]} ")):
            return None  # the "no" of "no easy answer" is not the option No
        rest = bare.replace(held[letter], " ")
        rivals = any(_holds(rest, text) for text in held.values())
        return None if rivals or _DOUBT.search(rest) or "?" in rest else letter

    def is_next_in_list(self, after: str, letter: Chosen) -> bool:
        """Whether the next line is nothing but another option, with its letter."""
        listed = _LISTED.match(line := after.lstrip(" \r").removeprefix("\n").partition("\n")[0])
        return bool(listed and listed[1] != letter and self.by_text(line[listed.end() :]) == listed[1])

    def _letter(self, words: str) -> tuple[str | None, str]:
        match = _LETTER.match(words)
        if not match:
            return None, words
        written, rest = match["bracketed"] or match["closed"] or match["bare"], words[match.end() :]
        letter = written.upper()
        if match["bare"] and not match["named"]:  # it may be the article, the pronoun or a variable
            own = self._texts.get(letter)
            labels_its_text = bool(own) and bare_words(rest).startswith(own or "")
            if not (labels_its_text or (_AFTER_LETTER.match(rest) if written.isupper() else rest in ("", "."))):
                return None, words
        return (letter, rest) if letter in self.letters else (None, words)

    def _offers_another(self, letter: str, rest: str) -> bool:
        if (beside := _LETTER_BESIDE.match(rest)) and beside[1] in self.letters:
            return beside[1] != letter
        joint = _ANOTHER.match(rest)
        if not joint:
            return False
        other, after = self._letter(rest[joint.end() :])
        if other is None:
            return self.by_text(rest[joint.end() :].rstrip(").")) not in (None, letter)
        return (
            other != letter and (joint[0].strip() != "," or bool(_ENDS_LIST.match(after))) and not _DENIED.match(after)
        )

    def _text_then_remark(self, words: str) -> Chosen:
        for end in re.finditer(r"[.,;] | \(| (?=(?:because|since|or|and) )", words[:1000]):
            if isinstance(letter := self.by_text(words[: end.start()]), str):
                rest = words[end.start() :]
                named, _ = self._letter(rest.strip())
                if self._offers_another(letter, rest) or named not in (None, letter):
                    return UNUSABLE
                if not rest.startswith((" or ", " and ")):
                    return letter
        return None


_options = lru_cache(maxsize=256)(_Options)


def _holds(sentence: str, text: str) -> bool:
    return text in sentence and bool(re.search(rf"(?<![\w.,/-]){re.escape(text)}(?![\w/]|[.,]\d)", sentence))
