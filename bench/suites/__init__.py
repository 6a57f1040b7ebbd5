"""One module for each suite. Its `tables(bench)` yields each table as soon as it is measured."""
