"""Whether a reply only says that there is nothing to list."""

import re

_LONGEST = 600
_EMPTY_JSON = re.compile(r"""\{ ?["']\w+["'] ?: ?(\[ ?\]|null) ?\}|\[ ?(\{ ?\} ?)?\]|\{ ?\}""")
_NOTABLE = "relevant|notable|noteworthy|significant|important|unusual|specific|particular|such|much"
# Only general nouns: "No helmet is worn" is a finding.
_THINGS = (
    rf"(({_NOTABLE}|or|other|visible|clear|distinct|discernible|matching),? )*"
    r"(events?|incidents?|actions?|activity|activities|changes?|objects?|items?|findings?|results?)\b"
)
_NOTHING = (
    rf"nothing( (is|was))?( ({_NOTABLE}|else|happen\w*|occur\w*|changes|bears|found|seen|visible"
    r"|to (report|list|note)|of (note|interest)|in th\w+ (video|clip)|that)\b|$)"
)
_DENIAL = re.compile(
    r"((in|from) th\w+ (video|clip|frames|picture|image),? )?"
    rf"((none|no|null|n/a|empty)$|none (found|seen|observed|detected|visible|relevant)\b"
    r"|((there (is|are|was|were)|there's|i (see|saw|found)|th\w+ \w+ (shows|contains|has)) )?"
    rf"({_NOTHING}|no {_THINGS})"
    r"|(i|th\w+ \w+) (do|does|did|can|could) ?(not|n't|'t) (see|find|show|contain)"
    rf" (anything|any {_THINGS}))"
)
_EXCEPTION = re.compile(r"\b(but|except|until|however|then|besides|apart|aside|other than)\b")


def says_nothing(text: str) -> bool:
    """True for "None.", "There is nothing relevant." or an empty list, with no finding too."""
    if len(text) > _LONGEST:
        return False
    words = " ".join(re.sub(r"```(json)?|[*_`]", " ", text.casefold().replace("’", "'")).split())
    # What leads up to an empty list, as in "Here are the events: []", is no finding.
    words = re.sub(rf"([^.!:\[{{]*: ?)?({_EMPTY_JSON.pattern})", ". none .", words)
    sentences = [each for part in re.split(r"[.!;]", words) if (each := part.strip(" -\"'(),"))]
    return bool(sentences) and all(
        _DENIAL.match(each) and not _EXCEPTION.search(each) for each in sentences
    )
