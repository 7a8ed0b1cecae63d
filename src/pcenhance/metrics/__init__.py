"""Quality measures for decoded clouds."""

from pcenhance.metrics.quality import Quality, Reference, default_peak, evaluate

__all__ = ["Quality", "Reference", "default_peak", "evaluate"]
