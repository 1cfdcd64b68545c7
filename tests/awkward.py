"""Video files as people have them, made with the `ffmpeg` program.

Every picture shows its own number and orientation (see `numbered_picture`), so no test needs a
second decoder. The source is 100 frames of 320 × 240 at 25 fps.
"""

import subprocess
from dataclasses import dataclass

import av
import numpy as np

from tests.builders import numbered_picture

H264 = "-c:v libx264 -preset veryfast -crf 18 -g 25 -pix_fmt yuv420p"
SOURCE = "-f rawvideo -pix_fmt rgb24 -s 320x240 -r 25 -i source.rgb"
SOUND = "-f lavfi -i sine=d=7"
EVERY = tuple(range(100))


@dataclass(frozen=True)
class Kind:
    ffmpeg: str | None  # its arguments; None for a file that `make_all` makes otherwise
    frames: tuple[int, ...] = EVERY
    fps: int = 25
    seconds: float = 4.0
    colour_error: int = 4
    decord: bool = True  # whether decord must read it


def encoded(options, **facts):
    return Kind(f"{SOURCE} {options}", **facts)


def copied(options="", **facts):
    return Kind(f"-i plain.mp4 {options} -c:v copy", **facts)


def _tagged(matrix, primaries, transfer):
    return f"-colorspace {matrix} -color_primaries {primaries} -color_trc {transfer}"


_TO_HLG = "format=gbrp,zscale=tin=bt709:pin=bt709:t=arib-std-b67:p=bt2020:m=2020_ncl:r=tv:npl=203"
_THINNED = (*range(50), *range(50, 100, 5), 99)

# Name: how to undo the display matrix, its counter-clockwise angle, and whether it mirrors.
TURNED = {
    "rot90.mp4": ("transpose=clock", 90, False),
    "rot180.mp4": ("hflip,vflip", 180, False),
    "rot270.mp4": ("transpose=cclock", 270, False),
    "selfie.mp4": ("hflip", 0, True),
    "selfie_rot90.mp4": ("hflip,transpose=clock", 90, True),
}
PLAYABLE = {
    "plain.mp4": encoded(f"{H264} -movflags +faststart"),
    "frühstück 朝食 [1]: %d.mp4": Kind(None),
    **{name: Kind(None, decord=not mirrored) for name, (_, _, mirrored) in TURNED.items()},
    "vfr.mp4": encoded(
        f"-vf select='lt(n,50)+not(mod(n,5))+eq(n,99)' -fps_mode vfr {H264} -bf 0", frames=_THINNED
    ),
    "odd_size.mp4": encoded("-vf scale=321:241:flags=neighbor,setsar=1 -crf 18 -pix_fmt yuv444p"),
    "hevc10.mp4": encoded(
        "-c:v libx265 -preset ultrafast -pix_fmt yuv420p10le -x265-params log-level=none"
    ),
    "open_gop.mp4": encoded(f"{H264} -x264-params open-gop=1:b-adapt=0:scenecut=0 -g 18"),
    "av1.mp4": encoded(
        "-c:v libaom-av1 -cpu-used 8 -usage realtime -crf 20 -pix_fmt yuv420p", decord=False
    ),
    "vp9.webm": encoded("-c:v libvpx-vp9 -deadline realtime -crf 20 -b:v 0 -pix_fmt yuv420p"),
    "no_duration.webm": Kind("-i vp9.webm -c copy -live 1", decord=False),
    "mpeg4_15fps.avi": Kind(
        f"{SOURCE.replace('-r 25', '-r 15')} -c:v mpeg4 -vtag XVID -q:v 3 -bf 2",
        fps=15,
        seconds=100 / 15,
    ),
    "anamorphic.mp4": encoded(f"-vf scale=240:240:flags=neighbor,setsar=4/3 {H264}", decord=False),
    "bt709.mp4": encoded(f"-vf scale=out_color_matrix=bt709 {H264} {_tagged(*['bt709'] * 3)}"),
    "full_range.avi": encoded("-c:v mjpeg -q:v 3 -pix_fmt yuvj420p"),
    "offset_start.ts": copied("-output_ts_offset 10", decord=False),
    "edit_list.mp4": Kind(
        "-ss 0.4 -i plain.mp4 -c copy", frames=EVERY[10:], seconds=3.6, decord=False
    ),
    "three_frames.mp4": encoded(f"-frames:v 3 {H264}", frames=(0, 1, 2), seconds=0.12),
    "iphone_hdr.mov": encoded(
        f"-vf {_TO_HLG} -c:v libx264 -preset veryfast -crf 12 -pix_fmt yuv420p10le "
        + _tagged("bt2020nc", "bt2020", "arib-std-b67"),
        colour_error=32,
        decord=False,
    ),
    "camcorder.mts": encoded(f"{H264} -flags +ildct+ilme -top 1 -f mpegts", decord=False),
    "dvd.vob": encoded("-c:v mpeg2video -q:v 2 -bf 2", decord=False),
    "prores.mov": encoded("-c:v prores", decord=False),
    "windows.wmv": encoded("-c:v wmv2 -q:v 2", decord=False),
    "palette.gif": encoded("-vf split[a][b];[a]palettegen[p];[b][p]paletteuse", decord=False),
    "screen.mkv": encoded("-c:v libx264rgb -preset ultrafast -qp 0"),
    "theora.ogv": encoded("-c:v libtheora -q:v 9", decord=False),
    "h264.avi": copied(),
    "piped.avi": encoded("-c:v mjpeg -q:v 3 -pix_fmt yuvj420p -seekable 0", decord=False),
    "wall_clock.mkv": copied("-output_ts_offset 1700000000", decord=False),
    "cctv.h264": copied(decord=False),
    "fragmented.mp4": copied("-movflags frag_keyframe+empty_moov"),
    "long_sound.mkv": copied(SOUND),
    "long_sound.mp4": copied(SOUND),
    "long_sound.flv": copied(SOUND, decord=False),
    "late_pictures.mp4": Kind(f"-itsoffset 1 -i plain.mp4 {SOUND} -c:v copy"),
    "preview_first.mkv": Kind(
        "-f lavfi -i color=s=32x24:d=4 -i plain.mp4 -map 0 -map 1 -c:v:1 copy", decord=False
    ),
    "joined.ts": Kind(None, frames=EVERY * 2, seconds=8, decord=False),
    "small.ts": encoded(f"-vf scale=160:120:flags=neighbor {H264}", decord=False),
    "size_changes.ts": Kind(None, frames=EVERY * 2, seconds=8, decord=False),
    "mid_gop.ts": Kind(None, frames=EVERY[25:], seconds=3, decord=False),
}
CUT_OFF = (
    *("plain.mp4", "fragmented.mp4", "long_sound.mkv", "long_sound.flv", "no_duration.webm"),
    *("vp9.webm", "mpeg4_15fps.avi", "full_range.avi", "offset_start.ts", "windows.wmv"),
    *("theora.ogv", "palette.gif"),
)
UNREADABLE = {
    "no_index.mp4": "is not a readable video",
    "empty.mp4": "it is empty",
    "audio_only.mp4": "has no video stream",
    "cover_art.mp4": "has no video stream",
    "notes.txt": "has no video stream",
    "sliver.mp4": "has pictures of 2000 × 2",
    "two_programs.ts": "goes on in another video stream",
    "endless.mkv": "lasts over 48 hours",
}


def make_all(folder):
    def ffmpeg(arguments, name):
        command = ["ffmpeg", "-nostdin", "-v", "error", "-y", *arguments.split(), name]
        subprocess.run(command, cwd=folder, check=True)

    def read(name):
        return (folder / name).read_bytes()

    np.stack([numbered_picture(n, 320, 240) for n in EVERY]).tofile(folder / "source.rgb")
    for name, kind in PLAYABLE.items():
        if kind.ffmpeg:
            ffmpeg(kind.ffmpeg, name)
    for name, (undo, degrees, mirrored) in TURNED.items():
        ffmpeg(f"{SOURCE} -vf {undo} {H264}", "stored.mp4")
        _copy_with_matrix(folder / "stored.mp4", folder / name, degrees, mirrored)
    ffmpeg(SOUND, "audio_only.mp4")
    cover = "-map 0 -map 1 -c:v png -disposition:v attached_pic"
    ffmpeg(f"{SOUND} -f lavfi -i color=d=0.04 {cover}", "cover_art.mp4")
    ffmpeg("-f lavfi -i color=s=2000x2:d=1", "sliver.mp4")
    ffmpeg("-f lavfi -i color=s=32x32:r=1/1000:d=200000", "endless.mkv")
    ffmpeg("-i plain.mp4 -c copy -streamid 0:300", "other_program.ts")
    stream = read("offset_start.ts")
    contents = {
        "frühstück 朝食 [1]: %d.mp4": read("plain.mp4"),
        "joined.ts": stream * 2,
        "two_programs.ts": stream * 2 + read("other_program.ts"),
        "size_changes.ts": stream + read("small.ts"),
        "mid_gop.ts": stream[188 * 12 :],
        "no_index.mp4": read("stored.mp4")[:3000],
        "empty.mp4": b"",
        "notes.txt": b"Not a video.\n" * 500,
        **{f"cut_{name}": read(name)[: len(read(name)) * 6 // 10 | 1] for name in CUT_OFF},
    }
    for name, content in contents.items():
        (folder / name).write_bytes(content)
    return folder


def _copy_with_matrix(source, target, degrees, mirrored):
    with av.open(source) as stored, av.open(target, "w") as turned:
        stream = turned.add_stream_from_template(stored.streams.video[0])
        stream.set_display_rotation(degrees, hflip=mirrored)
        for packet in stored.demux():
            if packet.size:
                packet.stream = stream
                turned.mux(packet)


def read_picture(picture, colour_error):
    """The number that an upright 4:3 picture shows."""
    height, width, _ = picture.shape
    assert abs(width / height - 4 / 3) < 0.01
    for column, colour in ((width // 8, (200, 40, 40)), (width * 5 // 8, (40, 40, 200))):
        assert np.abs(picture[height // 4, column] - np.array(colour)).max() <= colour_error
    bars = picture[height * 3 // 4, (np.arange(8) * 2 + 1) * width // 16, 1] > 128
    return int(bars @ 2 ** np.arange(8))
