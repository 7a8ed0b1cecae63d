"""Point-cloud upsampling with SSPU-FENet, a region at a time. Nothing here needs torch."""
