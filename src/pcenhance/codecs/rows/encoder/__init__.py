"""The searches and choices that only encoding needs."""
