"""Work that happens at set times. The config imports `timing`, so keep this file empty."""
