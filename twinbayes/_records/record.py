"""The one way in which a result of twinbayes is shown, saved and opened again."""

from abc import ABC, abstractmethod
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

from twinbayes._errors import InputError
from twinbayes._records import store
from twinbayes._records.blocks import Block
from twinbayes._records.glossary import explained


class Record(ABC):
    """It prints as tables in a terminal and in a notebook, and ``load`` opens what ``save`` wrote.

    A subclass says what it shows, what it stores, and how it is made again from that.
    """

    _KIND: ClassVar[str]
    _FORMAT_VERSION: ClassVar[int]

    @abstractmethod
    def _blocks(self) -> list[Block]:
        """The short form, without figures."""

    @abstractmethod
    def _contents(self) -> store.Contents:
        """What is written."""

    @classmethod
    @abstractmethod
    def _restored(cls, saved: store.Saved) -> Self:
        """From this format version or an earlier one."""

    def save(self, path: str | PathLike[str]) -> Path:
        """Write it to ``path``, whole or not at all, and return that path.

        A reference is one file. Any other record is a folder with its report and ``summary.json``.
        """
        return self._write(path, self._contents())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Open what ``save`` wrote. Nothing is computed again, and no code in it is run."""
        return cls._read(path)

    def __repr__(self) -> str:
        from twinbayes._records.terminal import plain_text

        return plain_text(self._blocks())

    def _repr_html_(self) -> str:
        from twinbayes._records.render import as_notebook_html

        return as_notebook_html(explained(self._blocks()))

    def _write(self, path: str | PathLike[str], contents: store.Contents) -> Path:
        return store.write(Path(path), self._stamped(contents))

    def _stamped(self, contents: store.Contents) -> store.Contents:
        header = {"format_version": self._FORMAT_VERSION, "kind": self._KIND, **contents.header}
        return contents._replace(header=header)

    @classmethod
    def _read(cls, path: str | PathLike[str], **options: Any) -> Self:
        with store.opened(Path(path)) as saved:
            if saved.kind != cls._KIND:
                raise InputError(
                    f"{path} holds a saved {saved.kind}, and no {cls._KIND}; tb.load opens either."
                )
            saved.require_version(cls._FORMAT_VERSION)
            return cls._restored(saved, **options)
