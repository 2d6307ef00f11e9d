"""What is played: the batched protocol, adapters in and out, and the built-in environments."""
