"""Speed, memory and quality, beside the peers. docs/benchmarks.md gives the method."""
