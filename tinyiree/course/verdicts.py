"""What the check of an exercise or of a repair says."""

from dataclasses import dataclass
from typing import ClassVar


@dataclass(frozen=True, repr=False)
class Verdict:
    """True if there is no complaint."""

    complaint: str | None
    words: ClassVar = "Right.", "Not yet."

    def __bool__(self) -> bool:
        return self.complaint is None

    def __repr__(self) -> str:
        return self.words[0] if self else f"{self.words[1]} {self.complaint}"


class RepairVerdict(Verdict):
    words: ClassVar = "Fixed.", "Not fixed yet."
