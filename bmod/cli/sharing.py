"""The commands that take a fit further: report, comparison and calibration."""
