"""An index → a model folder."""
