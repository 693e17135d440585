"""The methods: each is settings, a step, and a state that can be saved."""
