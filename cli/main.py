"""The `neurosnn` command. Subcommands import the library only when they run, so --help answers at once."""

import gc
import logging
import sys
from typing import Any

import click

from neurosnn.cli import build, export, importing, inspect, predict, reproduce, simulate
from neurosnn.errors import NeurosnnError, each_notice_once, notices


class _Commands(click.Group):
    """Turns a user's mistake into one message, with no traceback."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except NeurosnnError as error:
            raise click.ClickException(str(error)) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            raise click.ClickException(
                f"{error.filename}: {error.strerror}" if error.filename else str(error)
            ) from None
        except MemoryError as error:
            raise click.ClickException(f"out of memory; use fewer samples or a smaller network. {error}") from None
        except KeyboardInterrupt as stop:
            if saved_as := getattr(stop, "saved_as", None):
                click.echo(f"\nStopped. The best model so far is {saved_as}; add --resume to go on.", err=True)
            else:
                click.echo("\nStopped.", err=True)
            ctx.exit(130)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="neurosnn")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Spiking networks from data to hardware: what was emulated is, bit for bit, what ships.

    \b
    Example:
      neurosnn build iris --out demo
    """
    from neurosnn.support import progress

    handler, token = logging.StreamHandler(sys.stderr), progress.enabled.set(True)
    notices.addHandler(handler)
    notices.setLevel(logging.INFO)
    ctx.with_resource(each_notice_once())
    ctx.call_on_close(lambda: notices.removeHandler(handler))
    ctx.call_on_close(lambda: progress.enabled.reset(token))


for command in (
    build.build, build.train, importing.import_graph, predict.predict, simulate.simulate, export.quantize,
    simulate.emulate, predict.compare, export.export, build.search, inspect.inspect, inspect.init, export.hw,
    reproduce.reproduce,
):  # fmt: skip
    main.add_command(command)


def run() -> None:
    """The command as a process of its own.

    The libraries make very many objects that live to the end. Searching them for garbage again and again, and
    once more on the way out, would take a sixth of a small build's time.
    """
    gc.set_threshold(20_000)
    try:
        main()
    finally:
        gc.freeze()
