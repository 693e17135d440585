"""The protocols, policies, result types and errors that every other layer shares."""
