"""`python -m trainer` is the `spangraph` command."""

from trainer.commands.cli import spangraph

spangraph(prog_name="spangraph")
