"""Repairs and notes for `run.json`, gathered so that a thousand like cases make one sentence."""

from collections import Counter

_LISTED = 5


class Remarks:
    """Sentences, each with the actors that it applies to."""

    def __init__(self) -> None:
        self._subjects: dict[str, list[str]] = {}
        self._counts: Counter[str] = Counter()
        self.changes = 0
        """Rises with every addition."""

    def add(self, sentence: str, subject: object = None) -> None:
        listed = self._subjects.setdefault(sentence, [])
        self.changes += 1
        if subject is not None:
            self._counts[sentence] += 1
            if len(listed) < _LISTED:
                listed.append(str(subject))

    def sentences(self) -> tuple[str, ...]:
        return tuple(f"{sentence}{self._ending(sentence)}." for sentence in self._subjects)

    def _ending(self, sentence: str) -> str:
        listed = self._subjects[sentence]
        more = self._counts[sentence] - len(listed)
        return f" ({', '.join(listed)}{f' and {more} more' if more else ''})" if listed else ""
