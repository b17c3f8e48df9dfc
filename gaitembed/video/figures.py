"""Until report/preview.py moves to `extract`."""

from gaitembed.video.detections import Detection

Figure = Detection
