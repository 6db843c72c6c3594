"""Taking a run of images for a video."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from dpm.errors import DpmError
from dpm.io.addresses import address_of
from dpm.io.images import as_rgb
from dpm.io.sources import Source, each_frame, numerical_order, unused_name
from dpm.io.video import Frame, Video, has_frames, reading_video
from dpm.io.video.frames import numbered
from dpm.runtime.parallel import Workers


def in_sequences(sources: Sequence[Source]) -> list[Source]:
    """Give the numbered frames their `sequence`, and put each one's frames in numerical order.

    Images belong together if they share their folder, their type and the text before any number.
    """
    groups: dict[object, list[Source]] = defaultdict(list)
    for source in sources:
        path = source.path
        start = None if source.is_video else re.match(r"(\D*)\d", path.stem)
        key = path.with_name(f"{start[1]}*{path.suffix}") if start else source
        groups[key].append(source)
    patterns = [key for key, group in groups.items() if isinstance(key, Path) and len(group) > 1]
    in_folder = Counter(pattern.parent for pattern in patterns)
    taken = {source.name.casefold() for source in sources if source.is_video}
    for pattern in patterns:
        frames = sorted(groups[pattern], key=lambda frame: numerical_order(frame.path))
        folder = frames[0].name.rpartition("/")[0] or Path(os.path.realpath(pattern.parent)).name
        path = pattern.parent if in_folder[pattern.parent] == 1 else pattern
        taken.add((name := unused_name(folder or "frames", taken)).casefold())
        groups[pattern] = [replace(frame, sequence=Source(path, name)) for frame in frames]
    return list(chain.from_iterable(groups.values()))


def opened_frames(frames: Any, every: int, threads: int) -> AbstractContextManager[Video]:
    """Open a `Video`, a URL, a camera or whatever `each_frame` takes, for one frame in `every`."""
    if isinstance(frames, Video):
        return nullcontext(frames)
    if address := address_of(frames):
        return reading_video(address, every)
    is_path = isinstance(frames, str | os.PathLike)
    if is_path and not os.path.isdir(frames) and has_frames(Path(frames)):  # noqa: PTH112
        return reading_video(Path(frames), every)
    # Only files gain from being decoded ahead. Other frames may be live, and would go stale.
    threads = threads if is_path or isinstance(frames, Sequence) else 1
    return nullcontext(Video(decoded_frames(each_frame(frames), every, threads), every=every))


def decoded_frames(
    images: Iterable[Any],
    every: int,
    threads: int,
    on_error: Callable[[DpmError], object] | None = None,
) -> Iterator[Frame]:
    """Decode one image in `every`. An error goes to `on_error`, or is raised if that is None."""

    def decode(item: tuple[int, Any]) -> Frame | DpmError:
        try:
            return Frame(item[0], None, as_rgb(item[1]))
        except DpmError as error:
            return error

    for outcome in Workers(threads).map(decode, numbered(images, every)):
        if isinstance(outcome, Frame):
            yield outcome
        elif on_error:
            on_error(outcome)
        else:
            raise outcome
