"""The stream's layout, which docs/format.md specifies."""
