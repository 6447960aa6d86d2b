"""Timings on mosaics of real chips. See docs/speed.md."""
