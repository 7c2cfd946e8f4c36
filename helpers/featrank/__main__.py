"""`python -m featrank`, for where the command is not on the path."""

from featrank.cli import app

app(prog_name="featrank")
