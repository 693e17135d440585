"""Every way to bring a game, each turned into batched rules."""
