"""The pocket model's words: its tokenizer, and the captions it is trained on."""

from random import Random

from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from scripts.pocket.world import COLOURS

SHAPE_WORDS = {
    "ball": ("ball", "circle", "sphere"),
    "square": ("square", "box", "cube", "block"),
    "triangle": ("triangle", "pyramid"),
}
SLIDING = ("slides", "sliding", "slide", "moves", "moving", "rolls", "rolling")
VERBS = {
    "fall": ("falls", "falling", "fall", "drops", "dropping"),
    "bounce": ("bounces", "bouncing", "bounce", "jumps", "jumping", "hops"),
    "left": SLIDING,
    "right": SLIDING,
}
ENDINGS = {
    "fall": ("", "", "", "down", "to the floor", "to the ground"),
    "bounce": ("", "", "", "up and down", "on the floor", "on the ground"),
    "left": ("left", "left", "to the left", "from right to left", "left on the floor"),
    "right": ("right", "right", "to the right", "from left to right", "right on the floor"),
}
OPENINGS = ("a", "a", "a", "the", "", "")
LINKS = ("", "", "", "is")

# The sentences that the pipeline wraps around every prompt say nothing about this world, so each
# is one token. The numbers in them are ignored, which lets any frame rate through.
STOCK_SENTENCES = {
    "<image>": r"you are a helpful assistant who will generate images from a given? prompt",
    "<video>": r"you are a helpful assistant who will generate videos from a given? prompt",
    "<duration>": r"the video is (not )?[\d.]+ seconds long and is (not )?of \d+ fps",
    "<resolution>": r"this (image|video) is (not )?of \d+x\d+ resolution",
}
UNKNOWN, END, VISION_START = "<unk>", "<|im_end|>", "<|vision_start|>"
CHAT_TEMPLATE = "{% for message in messages %}{{ message.content }}\n{% endfor %}"
STRAY_WORD = "whatever"


def known_words() -> list[str]:
    groups = (COLOURS, *SHAPE_WORDS.values(), *VERBS.values(), *ENDINGS.values(), OPENINGS, LINKS)
    return sorted({word for group in groups for phrase in group for word in phrase.split()})


def build_tokenizer() -> PreTrainedTokenizerFast:
    return word_tokenizer(known_words(), STOCK_SENTENCES, CHAT_TEMPLATE)


def word_tokenizer(
    words: list[str], sentences: dict[str, str], chat_template: str
) -> PreTrainedTokenizerFast:
    """One token for each word, and one for each pattern in `sentences`."""
    tokens = [UNKNOWN, END, VISION_START, *sentences, *words]
    tokenizer = Tokenizer(models.WordLevel({token: i for i, token in enumerate(tokens)}, UNKNOWN))
    shorten = [
        normalizers.Replace(Regex(sentence), f" {token} ") for token, sentence in sentences.items()
    ]
    tokenizer.normalizer = normalizers.Sequence([normalizers.Lowercase(), *shorten])
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(r"[^\w<>]+"), behavior="removed")
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        unk_token=UNKNOWN,
        eos_token=END,
        extra_special_tokens=[VISION_START],
        chat_template=chat_template,
    )


def caption(colour: str | None, shape: str | None, motion: str | None, rng: Random) -> str:
    """One of many ways to say it. Whatever is None goes unmentioned."""
    phrases = [rng.choice(OPENINGS), colour or "", rng.choice(SHAPE_WORDS[shape]) if shape else ""]
    if motion:
        verb = rng.choice(VERBS[motion])
        if motion in ("fall", "bounce") and rng.random() < 0.15:
            phrases.insert(1, verb)
        else:
            phrases += [rng.choice(LINKS), verb, rng.choice(ENDINGS[motion])]
    words = " ".join(phrases).split()
    for _ in range(rng.choice((0, 0, 0, 1, 2, 3, 6))):
        filler = rng.choice((STRAY_WORD, STRAY_WORD, STRAY_WORD, "a", "the", "on", "and"))
        words.insert(rng.randint(0, len(words)), filler)
    return " ".join(words)
