"""From streams to clouds. Nothing here imports the encoder."""
