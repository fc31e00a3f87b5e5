"""A model and texts → mentions, their evidence and their scores."""
