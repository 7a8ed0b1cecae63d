"""The stream: its header, chunks and index, and what a tool is. See docs/format/."""
