"""The verdict in a reply. A wrong one is worse than none, so any doubt gives None."""

import re
from collections.abc import Sequence

from cosmos_demo.answers.choice import parse_choice
from cosmos_demo.answers.prose import LABEL, declarations, plain, sentences
from cosmos_demo.answers.yes_no import is_yes_no_question, parse_yes_no

_TAGGED = re.compile(r"<answer>([^<>]{1,200})</answer>")
_OPTION = re.compile(r"(?:\(([A-Z])\)|^ ?([A-Z])[.:)]) ", re.MULTILINE)
_ASKS_FOR_A_SCORE = re.compile(r"\b(?:score|rate|rating|grade|scale)\b", re.IGNORECASE)
_USUAL_VERDICTS = {"approve", "accept", "reject", "pass", "fail", "true", "false"}
_ARTICLES = ("a", "an", "the")
_SCORE = re.compile(r"([0-9]{1,3}(?:\.[0-9]{1,3})?)(?: ?(?:/|out of) ?[0-9]{1,3})?")

# The verdict is about the whole scene: "the forklift is safe" says nothing of the worker.
_STATEMENT = re.compile(
    rf"""(?:\A\W*+(?:(?:yes|no|so|overall|therefore|{LABEL})\W++)?
          (?:(?:it|this|that|everything|(?:the|this)[ ](?:scene|situation|area|scenario))
             (?:[ ](?:is|looks|seems|appears(?:[ ]to[ ]be)?)|'s)[ ]?)?
        | [;,:][ ](?:(?:so|and|but)[ ])?(?:it|this|the[ ](?:scene|situation))(?:[ ]is|'s)[ ]?)
    (?P<denied>not[ ]|n't[ ])?(?P<word>safe|unsafe|dangerous|unclear)
    (?=[ ]?(?:[.!:;,(–\u2014]|-[ ]|\Z)|[ ](?:because|since|as|due|and)\b
        | (?<=unsafe)[ ]for\b)""",
    re.VERBOSE,
)
_DOUBT = re.compile(
    r"\b(?:if|unless|provided|as long as|only|but|however|although|though|except|until|or unsafe"
    r"|once|when|after|assuming|otherwise|maybe|perhaps|probably|whether"
    r"|(?:cannot|can't|hard to|impossible to) (?:tell|say))\b"
)
# As in a form that was filled in: "Safe: no".
_WITHDRAWN = re.compile(r"\b(?:un)?safe\W++(?:no|not|false)\b(?![ -]\w)")
_DANGER = re.compile(r"\b(?:unsafe|dangerous|hazardous|in danger|at risk)\b|(?:\bnot|n't) safe\b")
_SAFETY = re.compile(r"\b(?:is|are|looks|seems) safe\b")
_DENIAL = re.compile(r"\b(?:no|not|nobody|nothing|none|never|neither|without)\b|n't")
_CLAUSE_END = re.compile(r"[.,;:!?\n]| (?:and|but|so|because) ")


def parse_safety(text: str) -> bool | None:
    """Whether a reply calls the scene safe, in so many words.

    A yes or a no counts for nothing: it may answer "Is it safe?" or "Is anyone in danger?".
    """
    text = plain(text).lower()
    stated = set()
    for sentence in sentences(text):
        for match in _STATEMENT.finditer(sentence):
            word, denied = match["word"], bool(match["denied"])
            is_safe = word == "safe" and not denied
            doubted = sentence.endswith("?") or (is_safe and _DOUBT.search(sentence))
            if word == "unclear" or doubted or (denied and word != "safe"):
                return None
            stated.add(is_safe)
    if len(stated) != 1 or _WITHDRAWN.search(text):
        return None
    is_safe = stated.pop()
    return None if _affirms(_DANGER if is_safe else _SAFETY, text) else is_safe


def _affirms(claim: re.Pattern[str], text: str) -> bool:
    found = filter(None, map(claim.search, _CLAUSE_END.split(text)))
    return any(not _DENIAL.search(match.string, 0, match.start()) for match in found)


def parse_verdict(text: str, question: str) -> str | None:
    """Yes, No, a letter, a score, or a word that `question` offers, such as Approve."""
    question, tagged = plain(question), _TAGGED.findall(text)
    text = plain(tagged[-1] if tagged else text)
    if options := _options(question):
        picked = parse_choice(text, options, outright=True)
        return None if picked is None else chr(ord("A") + picked)
    words = re.findall(r"[^\W\d]+|[/,]", question.lower())
    if is_yes_no_question(question) or {"yes", "no"} <= {*words}:
        yes = parse_yes_no(text, outright=True)
        if yes is not None:
            return "Yes" if yes else "No"
    lines = sentences(text)
    ends = [*declarations(text), *lines[:1], *lines[-1:]]
    found, offered = {}, _offered(words)
    for end in (each.strip(" .!") for each in ends):
        score = _SCORE.fullmatch(end) if _ASKS_FOR_A_SCORE.search(question) else None
        # "1." before the first item of a list is not a score.
        if score and not re.match(rf"{re.escape(end)}\. \w", text):
            found[score[1]] = score[1]
        elif end.lower() in offered:
            found[end.lower()] = end.capitalize()
    return found.popitem()[1] if len(found) == 1 else None


def _offered(words: list[str]) -> set[str]:
    """Those in "left, right or straight on". Any other could be a heading, such as Summary."""
    offered = _USUAL_VERDICTS.intersection(words)
    for at, word in enumerate(words):
        if word in ("or", "/"):
            offered.update([word for word in words[at + 1 : at + 3] if word not in _ARTICLES][:1])
            before = [word for word in words[max(0, at - 20) : at] if word not in _ARTICLES]
            before = before[:-1] if before[-1:] == [","] else before
            while before:
                offered.add(before.pop())
                if not before or before.pop() != ",":
                    break
    return offered - {"yes", "no"}


def _options(question: str) -> Sequence[str]:
    """The words of (A), (B) and so on, if the question lists at least those two."""
    options: list[str] = []
    marks = list(_OPTION.finditer(question))
    for mark, after in zip(marks, [*marks[1:], None], strict=False):
        if (mark[1] or mark[2]) == chr(ord("A") + len(options)):
            words = question[mark.end() : after.start() if after else None]
            options.append(words.partition("\n")[0].strip(" ,;?").removesuffix(" or"))
    return options if len(options) > 1 else ()
