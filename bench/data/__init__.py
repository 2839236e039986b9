"""The public data sets, as the benchmarks read them."""
