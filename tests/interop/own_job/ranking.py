"""An mrjob job of two steps, with a combiner, a counter and a secondary sort: the words of each length, by count."""

from collections.abc import Iterator

from mrjob.job import MRJob
from mrjob.step import MRStep


class Ranking(MRJob):  # type: ignore[misc]
    SORT_VALUES = True

    def words(self, _: None, line: str) -> Iterator[tuple[str, int]]:
        if line == "poison":
            raise ValueError("a poisoned line")
        self.increment_counter("text", "lines")
        for word in line.split():
            yield word, 1

    def add(self, word: str, counts: Iterator[int]) -> Iterator[tuple[str, int]]:
        yield word, sum(counts)

    def by_length(self, word: str, counts: Iterator[int]) -> Iterator[tuple[int, tuple[int, str]]]:
        yield len(word), (sum(counts), word)

    def rank(self, length: int, counted: Iterator[tuple[int, str]]) -> Iterator[tuple[int, list[str]]]:
        yield length, [word for _, word in counted]

    def steps(self) -> list[MRStep]:
        return [MRStep(mapper=self.words, combiner=self.add, reducer=self.by_length), MRStep(reducer=self.rank)]


if __name__ == "__main__":
    Ranking.run()
