"""The leaky engine, whose integer current and potential lose a share in each step, as on a chip."""
