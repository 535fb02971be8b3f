"""The report of `build` and `compare`: its plots in `plots` and the page in `page`."""
