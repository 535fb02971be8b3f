"""Hardware as data: profiles, number formats, fit checks and costs."""
