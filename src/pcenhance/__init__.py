"""A learned codec and upsampler for coloured point clouds."""
