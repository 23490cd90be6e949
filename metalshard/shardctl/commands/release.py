"""`shardctl release`."""

import shutil
from pathlib import Path

import click

from metalshard.deploy.errors import ReleaseError
from metalshard.deploy.image import LOCAL, Image


def _image(context: click.Context, parameter: click.Parameter, text: str | None) -> Image | None:
    try:
        return None if text is None else Image.parse(text)
    except ReleaseError as error:
        raise click.BadParameter(str(error)) from error


@click.command("release")
@click.option("--image", metavar="NAME@DIGEST", callback=_image, help="The operator's image, as pushed.")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="The folder to write to.")
@click.option(
    "--bundle-image", metavar="NAME@DIGEST", callback=_image, help="The OLM bundle's, if not NAME-bundle:VERSION."
)
@click.option(
    "--catalog-image", metavar="NAME@DIGEST", callback=_image, help="The OLM catalog's, if not NAME-catalog:VERSION."
)
@click.option(
    "--refresh",
    is_flag=True,
    help="Rewrite the checkout's generated files instead. --image then pins the root kustomization.",
)
def command(
    image: Image | None, out: Path | None, bundle_image: Image | None, catalog_image: Image | None, refresh: bool
) -> None:
    """Write the install files for one image: YAML, Helm chart, OLM bundle and catalog, and checksums."""
    from metalshard.deploy.documents import SOURCES, write
    from metalshard.deploy.release import checkout_files, release_files

    try:
        if refresh:
            if out or bundle_image or catalog_image:
                raise click.UsageError("--refresh takes no option but --image")
            out = SOURCES.parent
            if not (out / "pyproject.toml").exists():
                raise click.UsageError("--refresh is for a checkout, and this shardctl was installed from a wheel")
            files = checkout_files(_helm(), image or LOCAL)
        elif image and out:
            files = release_files(_helm(), image, bundle_image, catalog_image)
        else:
            raise click.UsageError("give --image and --out")
        write(files, out)
    except (ReleaseError, OSError) as error:
        raise click.ClickException(str(error)) from error
    click.echo(f"Wrote {len(files)} files in {out}")


def _helm() -> Path:
    if found := shutil.which("helm"):
        return Path(found)
    try:
        from metalshard.bench.binaries import binary
        from metalshard.bench.errors import LabError
    except ImportError as error:
        raise ReleaseError("helm is not on PATH: install it, or metalshard's `lab` extra, which fetches it") from error
    try:
        return binary("helm")
    except LabError as error:
        raise ReleaseError(f"helm is not on PATH, and {error}") from error
