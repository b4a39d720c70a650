"""Outcomes as every face reports them: one record for programs, a line or two for people."""

from typing import Any

from cosmos_demo.answers import Moment
from cosmos_demo.events import Done, Progress, Take
from cosmos_demo.results import Record
from cosmos_demo.units import count_of, format_clock, format_duration


def reply_record(question: str, done: Done, warnings: tuple[str, ...]) -> dict[str, Any]:
    """The form of `ask --json` and `/ask`. Keys may be added, but never removed."""
    return {
        "question": question,
        "reasoning": done.reasoning,
        "answer": done.answer,
        "finish": done.finish,
        "frame_times": [round(time, 3) for time in done.frame_times],
        "model": done.model,
        "stand_in": done.stand_in,
        "prompted_reasoning": done.prompted_reasoning,
        "backend": done.backend,
        "precision": done.precision,
        "device": done.device,
        "prompt_tokens": done.prompt_tokens,
        "cached_tokens": done.cached_tokens,
        "new_tokens": done.new_tokens,
        "first_token_seconds": round(done.first_token_seconds, 3),
        "thinking_seconds": round(done.draft.thinking_seconds, 3),
        "tokens_per_second": round(done.tokens_per_second, 2),
        "warnings": [*warnings, *filter(None, [ending_note(done)])],
    }


def engine_words(backend: str, precision: str, device: str) -> str:
    """A server does not say its precision or its GPU."""
    return f"served by {device}" if not precision else f"{backend} {precision.upper()} on {device}"


def reasoner_name(name: str, *, stand_in: bool) -> str:
    return f"{name} (stand-in)" if stand_in else name


def speed_line(done: Done) -> str:
    parts = [
        reasoner_name(done.model_name, stand_in=done.stand_in),
        engine_words(done.backend, done.precision, done.device),
    ]
    if done.new_tokens:
        cached = " (clip cached)" if done.cached_tokens else ""
        parts.append(f"first token {done.first_token_seconds:.1f} s{cached}")
    if done.tokens_per_second:
        parts.append(f"{done.tokens_per_second:.1f} tokens/s")
    return " · ".join(parts)


def ending_note(done: Done) -> str:
    """What to tell the reader about a reply that did not end in a whole answer."""
    if done.finish == "stopped":
        return "Stopped."
    if done.finish == "failed":
        return "This is as far as the reply got."
    if done.finish == "length":
        if done.reasoning and not done.answer:
            return "The token limit cut the thought off before any answer."
        return "The token limit cut the answer off."
    return "" if done.answer else "The model ended without giving an answer."


def moment_line(moment: Moment) -> str:
    return f"{format_clock(moment.start)} to {format_clock(moment.end)}  {moment.caption}"


def result_line(record: Record) -> str:
    name = f"{record.model_name} (miniature)" if record.miniature else record.model_name
    engine = engine_words(record.backend, record.precision, record.device)
    return " · ".join([name, engine, format_duration(record.seconds)])


def recipe_line(record: Record) -> str:
    recipe = record.recipe
    parts = [f"{recipe.width}×{recipe.height}"]
    if recipe.frames > 1:
        parts.append(f"{recipe.frames} frames at {recipe.fps:g} fps")
    parts += [count_of(recipe.steps, "step"), f"seed {recipe.seed}"]
    if recipe.domain:
        parts.append(f"{recipe.mode}, {recipe.domain}")
    if recipe.controls:
        parts.append(f"{' + '.join(recipe.controls)} control")
    if recipe.chunks > 1:
        parts.append(count_of(recipe.chunks, "chunk"))
    if recipe.tensor_cores:
        parts.append(f"{recipe.tensor_cores.upper()} tensor cores")
    marks = {"sound": recipe.sound, "approximate": recipe.approximate, "tiled": record.tiled}
    return " · ".join(parts + [mark for mark, applies in marks.items() if applies])


def score_line(take: Take) -> str:
    scores = {"Physics": take.physics, "Prompt": take.following}
    given = [f"{name} {score:g}/5" for name, score in scores.items() if score]
    return " · ".join(given if take.score else ["Unscored", *given])


def progress_text(progress: Progress) -> str:
    amount = "" if progress.fraction is None else f"{progress.fraction:.0%}"
    return " · ".join(filter(None, [progress.stage, progress.detail or amount]))
