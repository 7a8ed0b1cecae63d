"""How a golden stream's name states the cloud that it decodes to."""

import hashlib


def digest(cloud):
    """Of every value with its name and type, in the decoder's order, and of the metadata."""
    sha = hashlib.sha256(repr(sorted(cloud.metadata.items())).encode())
    for name, values in ({"xyz": cloud.xyz, "rgb": cloud.rgb} | dict(cloud.properties)).items():
        if values is not None:
            sha.update(f"{name} {values.dtype.name}".encode())
            sha.update(values.astype(values.dtype.newbyteorder("<")).tobytes())
    return sha.hexdigest()[:32]
