"""What the benchmarks of the generator share. `serving` and `peer` must run where simreal is not installed."""
