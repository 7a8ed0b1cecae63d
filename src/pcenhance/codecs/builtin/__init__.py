"""The codec that needs no other program: a learned octree coder and a learned RAHT."""
