"""Encoding and decoding whole clouds. Only `toolkit` knows which codec is which."""
