"""Time and peak memory of `antcli extract` on a video, and on one ten times as long."""

import av

from benchmarks.extraction import film, weights_file
from benchmarks.measure import command, report

_CLIP_SECONDS = 10


def _looped(clip, path, times):
    with av.open(path, "w") as target:
        for loop in range(times):
            with av.open(clip) as source:
                if not loop:
                    stream = target.add_stream_from_template(source.streams.video[0])
                for packet in (packet for packet in source.demux() if packet.size):
                    shift = int(loop * _CLIP_SECONDS / packet.time_base)
                    packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                    packet.stream = stream
                    target.mux(packet)
    return path


def run(folder):
    weights = weights_file(folder)
    clip = film(folder / "clip.mp4", 640, 360, _CLIP_SECONDS, 1_000_000)
    # Small pictures save time, and leave less fixed memory for a leak to hide behind.
    command("antcli", "extract", clip, "--weights", weights, "--size", 64, cwd=folder)
    for minutes in (3, 30):
        video = _looped(clip, folder / f"{minutes}.mp4", minutes * 60 // _CLIP_SECONDS)
        cost = command("antcli", "extract", video, cwd=folder)
        report(f"extract, 360p, {minutes} min", cost.seconds, note=f"{cost.megabytes:.0f} MB")
