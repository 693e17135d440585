"""Networks, the learners that train them, and the arenas in which they play."""
