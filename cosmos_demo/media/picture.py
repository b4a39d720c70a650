"""Still pictures, read with Pillow."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import av
import numpy as np
import pillow_heif
from PIL import (
    AvifImagePlugin,
    BmpImagePlugin,
    ExifTags,
    GifImagePlugin,
    Image,
    ImageFile,
    Jpeg2KImagePlugin,
    JpegImagePlugin,
    PngImagePlugin,
    PpmImagePlugin,
    TiffImagePlugin,
    WebPImagePlugin,
)

from cosmos_demo.errors import Stopped, UserError
from cosmos_demo.media.colour import to_srgb
from cosmos_demo.media.contrast import (
    UNCHANGED,
    Contrast,
    for_high_bits,
    for_transparency,
    subsample,
    to_8_bits,
)
from cosmos_demo.media.pixels import contrast_of, high_bit_values, is_high_bit, sample_of
from cosmos_demo.media.sampling import Size, fit_size
from cosmos_demo.media.source import Source

_READERS: dict[tuple[bytes, ...], type[ImageFile.ImageFile]] = {
    (b"\xff\xd8\xff",): JpegImagePlugin.JpegImageFile,
    (b"\x89PNG",): PngImagePlugin.PngImageFile,
    (b"GIF87a", b"GIF89a"): GifImagePlugin.GifImageFile,
    (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"): TiffImagePlugin.TiffImageFile,
    (b"BM",): BmpImagePlugin.BmpImageFile,
    (b"P5", b"P6", b"Pf"): PpmImagePlugin.PpmImageFile,
    (b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51"): Jpeg2KImagePlugin.Jpeg2KImageFile,
}
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_UPRIGHT_BY_EXIF = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SIDEWAYS = {_UPRIGHT_BY_EXIF[orientation] for orientation in (5, 6, 7, 8)}
_SAMPLE_SIDE = 360
# With more shades of grey than this in its top 8 bits, a picture needs no others.
_ENOUGH_SHADES = 96
_NEW_SUBFILE_TYPE, _THUMBNAIL_OR_MASK, _PAGES_TO_CHECK = 254, 0b101, 32


class Picture:
    duration = 0.0
    frame_count = 1

    def __init__(self, source: Source, image: Image.Image, shared: Contrast | None = None) -> None:
        """`shared` is the contrast of the clip that this is a frame of."""
        self._source, self._shared = source, shared
        self.format = image.format
        self.mode = image.mode
        self.turn = _upright_turn(image)
        self.size = self._turned(image.size)
        self._damaged, self._contrast = False, UNCHANGED
        self._has_more_pages = _has_more_pages(image)

    @property
    def warnings(self) -> list[str]:
        """Complete only once `frames_at` has decoded the picture."""
        name, found = self._source.name, []
        if self._damaged:
            found.append(f"{name} is damaged, so part of it is missing.")
        if self._has_more_pages:
            found.append(
                f"{name} has several pages, and only the first is read. "
                "Save the others as pictures of their own, or as a video."
            )
        return [*found, *self._contrast.warnings(name)]

    def frames_at(self, targets: Sequence[float], size: Size) -> Iterator[tuple[float, np.ndarray]]:
        stored_size = self._turned(size)
        with open_image(self._source) as image:
            assert image is not None
            # A JPEG decodes straight to a fraction of its size.
            image.draft(None, stored_size)
            loses_bits = _is_16_bit_colour(image)
            loaded = self._load(image)
            if loses_bits and (stretched := self._stretch_16_bit_colour(loaded)):
                scaled = scale_to_rgb(stretched, stored_size, UNCHANGED)
            else:
                if self._shared is None:
                    self._contrast = contrast_of_images([sample_image(loaded)], loaded.mode)
                scaled = scale_to_rgb(loaded, stored_size, self._shared or self._contrast)
        yield 0.0, np.array(scaled if self.turn is None else scaled.transpose(self.turn))

    def sample(self) -> np.ndarray | None:
        """As `sample_image`. A JPEG is always 8-bit and opaque, so it is not decoded for this."""
        if self.format == "JPEG":
            return None
        with open_image(self._source) as image:
            assert image is not None
            return sample_image(self._load(image))

    def _load(self, image: Image.Image) -> Image.Image:
        try:
            image.load()
        except OSError:
            # These two fill the picture from the top, so what came before the damage is there.
            partial = image._new(image.im) if image.format in ("JPEG", "PNG") else None
            if partial is None or partial.getbbox() is None:
                raise
            self._damaged = True
            return partial
        return image

    def _stretch_16_bit_colour(self, image: Image.Image) -> Image.Image | None:
        """Pillow keeps only the top 8 bits of colour. If those show little, FFmpeg reads all 16."""
        if self._damaged or image.convert("L").getcolors(_ENOUGH_SHADES) is None:
            return None
        with self._source.open() as file, suppress(av.FFmpegError):
            decoder = av.CodecContext.create("png" if self.format == "PNG" else "tiff", "r")
            for frame in decoder.decode(av.Packet(file.read())):
                if isinstance(frame, av.VideoFrame) and is_high_bit(frame):
                    self._contrast = contrast_of([sample_of(frame)], frame)
                    if levels := self._contrast.levels:
                        return Image.fromarray(to_8_bits(high_bit_values(frame), *levels))
        return None

    def _turned(self, size: Size) -> Size:
        return (size[1], size[0]) if self.turn in _SIDEWAYS else size


@contextmanager
def open_image(source: Source) -> Iterator[Image.Image | None]:
    """The image with only its header read, or None if the file is not a picture.

    Bypasses `Image.open`, whose process-wide pixel limit is below a phone's 200 megapixels.
    """
    reader = _reader_for(source)
    if reader is None:
        yield None
        return
    with source.open() as file:
        try:
            image = reader(file)
            source.check_pixels(*image.size, source.limits.max_pixels)
            yield image
        except (UserError, Stopped):
            raise
        except Image.DecompressionBombError as error:
            raise UserError(
                f"{source.name} has too many pixels to decode.", "Scale it down and try again."
            ) from error
        except Exception as error:
            # Pillow's readers report bad data with nearly every built-in exception.
            raise source.undecodable() from error


def is_animated(image: Image.Image) -> bool:
    # The other formats use extra frames for pages, depth maps and thumbnails.
    return image.format in ("GIF", "PNG", "WEBP", "AVIF") and getattr(image, "is_animated", False)


def sample_image(image: Image.Image) -> np.ndarray | None:
    """Pixels for `contrast_of_images`, or None if the image is 8-bit and opaque."""
    if _is_high_bit(image.mode):
        return subsample(np.asarray(image))
    if not image.has_transparency_data:
        return None
    # Averaged, since picking pixels could miss a thin line, and the line may be all there is.
    size = fit_size(image.size, None, _SAMPLE_SIDE)
    return subsample(np.asarray(image.convert("RGBA").resize(size, Image.Resampling.BOX)))


def contrast_of_images(samples: Sequence[np.ndarray | None], mode: str) -> Contrast:
    found = [sample for sample in samples if sample is not None]
    if not found:
        return UNCHANGED
    if _is_high_bit(mode):
        return for_high_bits(found, _full_scale(mode))
    return for_transparency(found)


def scale_to_rgb(image: Image.Image, size: Size, contrast: Contrast) -> Image.Image:
    """8-bit sRGB at `size`."""
    # A profile describes the values as they were before any stretch.
    profile = None if contrast.levels else image.info.get("icc_profile")
    if _is_high_bit(image.mode):
        # Pillow's own conversion clips at 255, which turns 16-bit grey white.
        levels = contrast.levels or (0, _full_scale(image.mode))
        image = Image.fromarray(to_8_bits(np.asarray(image), *levels))
    elif image.has_transparency_data:
        layer = image.convert("RGBA")
        image = Image.new("RGB", image.size, (contrast.background,) * 3)
        image.paste(layer, mask=layer)
    elif image.mode not in ("RGB", "L", "CMYK"):
        image = image.convert("RGB")
    scaled = image.resize(size, Image.Resampling.BICUBIC, reducing_gap=3)
    return to_srgb(scaled, io.BytesIO(profile)) if profile else scaled.convert("RGB")


def _is_high_bit(mode: str) -> bool:
    return mode.startswith(("I", "F"))


def _full_scale(mode: str) -> float:
    return 1 if mode == "F" else 2**16 - 1


def _is_16_bit_colour(image: Image.Image) -> bool:
    """Known only until the image is loaded. FFmpeg would not turn a TIFF as Pillow does."""
    if image.format == "TIFF" and image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        return False
    is_16_bit = any("RGB;16" in str(tile.args) for tile in getattr(image, "tile", ()))
    return image.format in ("PNG", "TIFF") and is_16_bit


def _has_more_pages(image: Image.Image) -> bool:
    """A scan or a thermal camera's sequence, as opposed to a photo with its thumbnails."""
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        # A broken later page is no reason to refuse the first.
        with suppress(Exception):
            for page in range(1, _PAGES_TO_CHECK):
                image.seek(page)
                if not image.tag_v2.get(_NEW_SUBFILE_TYPE, 0) & _THUMBNAIL_OR_MASK:
                    return True
    return isinstance(image, pillow_heif.HeifImageFile) and image.n_frames > 1


def _upright_turn(image: Image.Image) -> Image.Transpose | None:
    if image.format == "TIFF":  # Pillow turns these itself.
        return None
    # Broken EXIF is no reason to refuse a picture. The base method is used because
    # PNG's own would decode the whole file.
    with suppress(Exception):
        return _UPRIGHT_BY_EXIF.get(Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1))
    return None


def _reader_for(source: Source) -> type[ImageFile.ImageFile] | None:
    head = source.head
    if source.path.suffix.lower() in (".mjpeg", ".mjpg"):  # Begins exactly like a photo.
        return None
    if head[:4] == b"RIFF" and head[8:12] == b"WEBP":
        return WebPImagePlugin.WebPImageFile
    if head[4:8] == b"ftyp":
        brands = head[8 : int.from_bytes(head[:4])]
        if b"avif" in brands or b"avis" in brands:
            return AvifImagePlugin.AvifImageFile
        if brands.startswith(_HEIF_BRANDS):
            return pillow_heif.HeifImageFile
    return next((reader for magic, reader in _READERS.items() if head.startswith(magic)), None)
