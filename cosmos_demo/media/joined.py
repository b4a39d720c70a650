"""Notice files that were joined end to end, of which FFmpeg may read only the first."""

from cosmos_demo.media.source import Source

_MATROSKA_SEGMENT = b"\x18\x53\x80\x67"
# Enough to get past the first recording's index, and any sound that outlasts its video.
_SEARCH_BYTES = 32 * 2**20
# The part of a format's header that is the same in every file from one recorder.
_SIGNATURES = {
    "mov": slice(4, 12),
    "flv": slice(0, 13),
    "asf": slice(0, 16),
    "matroska": slice(0, 8),
}


def is_one_recording(source: Source, container_format: str) -> bool:
    """Whether the sizes in an MP4's or a Matroska file's headers prove that nothing follows it."""
    if container_format == "mov":
        return not has_second_movie(source)
    before, found, after = source.head.partition(_MATROSKA_SEGMENT)
    if not after:
        return False
    # The size's leading zeros give its width. A live recording fills it with ones.
    width = 9 - after[0].bit_length()
    size = int.from_bytes(after[:width]) & ((1 << 7 * width) - 1)
    return len(before + found) + width + size == source.byte_count


def has_header_after(source: Source, container_format: str, position: int) -> bool:
    """Whether another file of the same format begins soon after `position`."""
    signature = _SIGNATURES.get(container_format)
    if signature is None or (container_format == "mov" and not has_second_movie(source)):
        return False
    with source.open() as file:
        file.seek(position)
        return source.head[signature] in file.read(_SEARCH_BYTES)


def has_second_movie(source: Source) -> bool:
    """Whether an MP4 or MOV file has two `moov` boxes, each the header of a recording."""
    position, movies = 0, 0
    with source.open() as file:
        while movies < 2 and file.seek(position) >= 0 and (box := file.read(16)):
            movies += box[4:8] == b"moov"
            size = int.from_bytes(box[:4])
            size = int.from_bytes(box[8:]) if size == 1 else size
            if size < 8:
                break
            position += size
    return movies > 1
