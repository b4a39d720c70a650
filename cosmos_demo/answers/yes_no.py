"""Questions that ask for a yes or a no, and replies that give one."""

import re

from cosmos_demo.answers.prose import declarations, plain, sentences

_BOTH = re.compile(r"\b(?:yes ?(?:and|or|nor|/) ?no|no ?(?:and|or|/) ?yes)\b")
_VERDICT = r"(yes\b|no(?= ?(?:[.,;:!)(–\u2014]|- |\Z)| (?:it|there|because|since)\b))"
_LEADING = re.compile(rf"\W*+(?:(?:well|so|[a-z]\)),? )?{_VERDICT}")
_CONCLUDING = re.compile(
    r"(?:\b(?:answer|verdict|conclusion)(?: is| would be| ?:| is ?:)|\b(?:so|therefore|thus"
    rf"|overall|in short|in conclusion|i would say|i'd say),?|[,:](?= (?:yes|no)\W*+\Z)) {_VERDICT}"
)
_NO_SUCH_THING = re.compile(r"\W*+(?:nobody\b|no[ -](?!doubt|matter|wonder|idea|way to)\w)")

_ASKS_FOR_ONE = re.compile(r"\byes ?(?:or|/) ?no\b")
_AUXILIARY = re.compile(
    r"\W*+(?:(?:is|are|was|were|do|does|did|has|have|had|could|would|should|must)(?:n't)?"
    r"|am|can|can't|will|won't|shall|may|might) "
)
_QUESTION_WORD = re.compile(r"\W*+(?:what|which|who|whose|where|why|how)\b")
_REQUEST = re.compile(
    r"\W*+(?:(?:can|could|would|will) you (?!see|hear|spot|tell if|tell whether)"
    r"|do you know (?:what|which|who|where|when|why|how))"
)
_ALTERNATIVES = re.compile(r" or (?!not\b)")


def parse_yes_no(text: str, *, outright: bool = False) -> bool | None:
    """The yes or no that a reply leads with, declares or concludes in. None if those differ.

    Unless it has to be `outright`, a reply that begins "No one" or "No hazards" is a no.
    """
    text = plain(text).lower()
    if not (parts := sentences(text)):
        return None
    first, last = parts[0], parts[-1]
    if _BOTH.search(first) and _BOTH.search(last):
        return None
    ends = [end for end in (first, last, *declarations(text)) if not _BOTH.search(end)]
    matches = [_LEADING.match(end) for end in ends]
    matches += [match for end in ends for match in _CONCLUDING.finditer(end)]
    verdicts = {match[1] == "yes" for match in matches if match}
    if verdicts:
        return verdicts.pop() if len(verdicts) == 1 else None
    return False if _NO_SUCH_THING.match(first) and not outright else None


def is_yes_no_question(question: str) -> bool:
    """Judged by the first sentence that ends in a question mark, or else by the first of all."""
    question = plain(question).lower()
    if _ASKS_FOR_ONE.search(question):
        return True
    parts = sentences(question)
    if not parts or ("(a)" in question and "(b)" in question):
        return False
    asked = next((part for part in parts if part.endswith("?")), parts[0])
    if _ALTERNATIVES.search(asked) and not re.search(r"\b(?:any\w*|there)\b", asked):
        return False
    for clause in re.split("[,:]", asked):
        if _QUESTION_WORD.match(clause) or _REQUEST.match(clause):
            return False
        if _AUXILIARY.match(clause):
            return True
    return False
