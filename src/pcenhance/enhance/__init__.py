"""UGAE's three stages: PoGE for geometry, DA-KNN recolouring, and PoAE for colour."""
