"""Point-cloud upsampling with SSPU-FENet. Importing this package does not import torch."""

from pcenhance.upsampling.api import MAX_INPUT, MAX_OUTPUT, MAX_RATIO, check_ratio, upsample

__all__ = ["MAX_INPUT", "MAX_OUTPUT", "MAX_RATIO", "check_ratio", "upsample"]
