"""The command line."""

from logitd.cli.commands import app as app
