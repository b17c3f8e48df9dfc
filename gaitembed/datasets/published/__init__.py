"""One file for each data set. Every file here defines `DATA_SET`, and is found without being listed."""
