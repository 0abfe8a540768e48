"""What comes after a fit: plots, the report, comparison, calibration and notebooks. Loaded only when used."""
