"""Time and peak memory of `antcli extract` on a video, and on one ten times as long."""

from benchmarks.extraction import CLIP_SECONDS, film, looped, weights_file
from benchmarks.measure import command, report


def run(folder):
    weights = weights_file(folder)
    clip = film(folder / "clip.mp4", 640, 360, CLIP_SECONDS, 1_000_000)
    # Small pictures save time, and leave less fixed memory for a leak to hide behind.
    command("antcli", "extract", clip, "--weights", weights, "--size", 64, cwd=folder)
    for minutes in (3, 30):
        video = looped(clip, folder / f"{minutes}.mp4", minutes * 60)
        cost = command("antcli", "extract", video, cwd=folder)
        report(f"extract, 360p, {minutes} min", cost.seconds, note=f"{cost.megabytes:.0f} MB")
