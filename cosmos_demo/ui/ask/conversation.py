"""A stored conversation while it is in use. Every change to it is saved."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path

from cosmos_demo.errors import UserError
from cosmos_demo.models.reasoners.job import Exchange
from cosmos_demo.results.conversations import ConversationFolder, Header
from cosmos_demo.run import PageStop
from cosmos_demo.ui.ask.turn import Turn
from cosmos_demo.ui.ask.turn_file import read_turn, write_turn


class Conversation:
    """Turns are only ever added. A retry is one more turn, which leaves the first as it was."""

    def __init__(self, folder: ConversationFolder, header: Header) -> None:
        self.folder, self.header = folder, header
        self.turns: list[Turn] = []
        self.unreadable_turns = 0
        # Why the header or a turn is not on disk, by the turn's id.
        self.unsaved: dict[str, UserError] = {}
        self.lock = threading.RLock()
        self.stop_flag = PageStop()
        # If so, whatever the page draws meanwhile may slow the model down.
        self.on_cpu = False

    @classmethod
    def read(cls, folder: ConversationFolder) -> "Conversation":
        conversation = cls(folder, folder.read_header())
        for turn_id in folder.turn_ids():
            try:
                conversation.turns.append(read_turn(folder, turn_id, conversation.media))
            except (OSError, ValueError, UserError):
                conversation.unreadable_turns += 1
        return conversation

    @property
    def media(self) -> Path:
        return self.folder.path / self.header.file

    @property
    def also(self) -> tuple[Path, ...]:
        return tuple(self.folder.path / each for each in self.header.also)

    @property
    def busy(self) -> bool:
        return any(turn.running for turn in self.turns)

    def stop(self) -> None:
        self.stop_flag.cancel_downloads()

    def turn(self, turn_id: object) -> Turn | None:
        return next((turn for turn in self.turns if turn.id == turn_id), None)

    def history_for(self, turn: Turn) -> tuple[Exchange, ...]:
        """One answer to each earlier question: the last whole one, or else the last there is.

        In a comparison a model sees only its own earlier answers on the same side. After one, the
        conversation goes on from side A.
        """
        chosen: dict[str, Turn] = {}
        for each in takewhile(lambda each: each.question_id != turn.question_id, self.turns):
            is_own = (each.side, each.request.options.model) == (
                turn.side,
                turn.request.options.model,
            )
            if each.answer and (is_own if turn.side else each.side != "B"):
                before = chosen.get(each.question_id)
                if each.is_complete or not (before and before.is_complete):
                    chosen[each.question_id] = each
        return tuple(each.exchange for each in chosen.values())

    def replaced(self) -> list[Turn]:
        """The turns whose question a later retry has answered in full."""
        failed = {(each.question_id, each.attempt) for each in self.turns if not each.is_complete}
        whole = {
            each.question_id: each.attempt
            for each in self.turns
            if (each.question_id, each.attempt) not in failed
        }
        return [each for each in self.turns if each.attempt < whole.get(each.question_id, 0)]

    def save(self, turn: Turn) -> None:
        with self._saving(turn.id):
            write_turn(self.folder, turn)

    @contextmanager
    def changing_header(self) -> Iterator[Header]:
        with self.lock:
            before = vars(self.header).copy()
            yield self.header
            if vars(self.header) != before or "" in self.unsaved:
                with self._saving(""):
                    self.folder.write_header(self.header)

    def delete(self) -> None:
        with self.lock:
            self.stop()
            self.folder.delete()

    @contextmanager
    def _saving(self, name: str) -> Iterator[None]:
        """A full disk does not end the conversation. The page says that it is not saved."""
        with self.lock:
            try:
                yield
            except UserError as error:
                self.unsaved[name] = error
            else:
                self.unsaved.pop(name, None)
