"""Games that advance one state at a time, presented as batched rules."""
