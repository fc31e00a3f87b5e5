"""A model or an index → a changed copy of it, with no training."""
