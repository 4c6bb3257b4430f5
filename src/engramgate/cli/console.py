"""The console that commands print to."""

from rich.console import Console

from engramgate.cli.exits import discard


class PipeSafeConsole(Console):
    """Keeps the run's exit status under `| head`, where Rich would exit 1."""

    def on_broken_pipe(self) -> None:
        self.quiet = True
        discard(self.file)
