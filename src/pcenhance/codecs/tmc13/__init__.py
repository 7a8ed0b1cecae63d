"""G-PCC through the user's own `tmc3`, the program of MPEG's TMC13."""
