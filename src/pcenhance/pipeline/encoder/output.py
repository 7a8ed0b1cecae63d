"""Writing chunks as a stream, in the layout that suits their number."""

from collections.abc import Callable, Iterable
from typing import BinaryIO

from pcenhance.limits import check_size
from pcenhance.pipeline.describing import Description, Tally
from pcenhance.stream import container
from pcenhance.stream.contents import Chunk, Header


def write_stream(
    file: BinaryIO, header: Callable[[], Header], chunks: Iterable[Chunk], *, indexed: bool
) -> Description:
    """In place of whatever the file holds. `header` is complete once the chunks have all come."""
    file.seek(0)
    file.truncate()
    tally, held = Tally(), list[Chunk]()
    writer = container.IndexedWriter(file, header()) if indexed else None
    for chunk in chunks:
        tally.add(chunk)
        check_size(tally.points)
        (held.append if writer is None else writer.add)(chunk)
    final = header()
    if writer is None:
        file.write(container.pack_compact(final, held))
    else:
        writer.finish(final)
    return tally.description(final, container.VERSION, file.tell())
