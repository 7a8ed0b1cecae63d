"""The base codecs, behind one interface."""
