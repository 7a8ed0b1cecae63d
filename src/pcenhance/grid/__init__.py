"""Voxel grids: Morton keys, scaling, tiles and neighbour tables."""
