"""The table engine, which sums lookup-table kernels exactly."""
