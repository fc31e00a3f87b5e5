"""Gold and predicted mentions → scores. Never imports torch."""
