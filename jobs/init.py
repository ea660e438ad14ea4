"""`cacheleak init`: a settings file to start from."""

from pathlib import Path

import click

from pipeline.errors import CacheleakError

TEMPLATE = Path(__file__).with_name("settings_template.toml")


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path), default="cacheleak.toml")
def init(file: Path) -> None:
    """Write a commented settings file, cacheleak.toml unless FILE is given. It never replaces one.

    \b
    cacheleak init
    """
    try:
        with file.open("xb") as settings:
            settings.write(TEMPLATE.read_bytes())
    except FileExistsError as error:
        raise CacheleakError(f"{file} exists, and was left as it is. Move it away, or name another file.") from error
    click.echo(f"Wrote {file}. Every setting in it is commented out; take the # off those that you need.")
