"""Encoding, decoding and upsampling files: one at a time, on every core, or on a Dask cluster.

Heavy modules are imported only where a file is worked on, since the process that runs a batch
merely hands files out, and its workers would have to wait for it.
"""
