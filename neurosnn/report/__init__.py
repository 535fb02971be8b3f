"""The report of `build` and `compare`: its figures in `verdict`, its plots in `plots` and the page in `page`."""
