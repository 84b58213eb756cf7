"""Checked downloads of the public data sets."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

lazy import pooch

from learning.datasets.cache import cache_folder
from mechanisms.settings import SettingError
lazy from learning.datasets.published import Images

RETRIES = 3
"""For each file, after pauses of 1, 2 and 3 seconds."""


@dataclass(frozen=True)
class Release:
    """Where a data set's files are, and each one's checksum as `algorithm:digest`."""

    address: str
    checksums: dict[str, str]


def download_folder(name: str) -> Path:
    """Where a data set's downloads are kept."""
    return cache_folder() / "data" / name


def is_downloaded(source: Images) -> bool:
    return all(path.is_file() for path in source.files_in(download_folder(source.kind)))


def downloaded(source: Images) -> Images:
    """A public data set in the cache, fetched if any of its files is missing."""
    folder = download_folder(source.kind) if is_downloaded(source) else fetch(source)
    return source.model_copy(update={"path": folder})


def fetch(source: Images) -> Path:
    """Download what the cache lacks or holds damaged, and return the data set's folder."""

    def download(url: str, draft: str, store: Any) -> None:
        # pooch's draft is private to this user. A new file gets the usual permissions.
        Path(draft).unlink()
        pooch.HTTPDownloader(chunk_size=2**16)(url, draft, store)

    release, folder = source.release, download_folder(source.kind)
    pooch.get_logger().setLevel("WARNING")
    store = pooch.Pooch(folder, release.address, release.checksums, retry_if_failed=RETRIES)
    for file in release.checksums:
        try:
            # pooch moves a file into place only once it is whole and matches its checksum.
            store.fetch(file, downloader=download)
        except (OSError, ValueError) as error:
            raise SettingError(
                "dataset",
                f"could not download {release.address}{file}: {error}\n"
                "Try again, or set dataset.path to a folder that holds the files.",
            ) from None
    return folder
