"""Hadoop's shell tests, and a comparison of the two shells."""
