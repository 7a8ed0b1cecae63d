"""Networks, written once against `ops.Ops`: `exact` runs them and `trainable` trains them."""
