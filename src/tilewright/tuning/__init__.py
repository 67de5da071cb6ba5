"""`tilewright.tune`: tries values of a design's compile-time parameters, and keeps the fastest."""
