"""S3, Google Cloud Storage and Azure Blob Storage, through pyarrow's filesystems."""

import atexit
import io
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, TypeVar, cast
from urllib.parse import urlsplit

from pyarrow import fs

from pipeline.errors import CacheleakError
from pipeline.store.files import LOCAL, Entry, Files

Outcome = TypeVar("Outcome")

# The clients retry a refused request themselves. These waits outlast a short outage or a download that breaks off.
RETRY_SECONDS = (0.5, 2.0, 8.0)
FINAL_FAILURES = ("ACCESS_DENIED", "INVALID_ACCESS_KEY", "SIGNATURE", "NO_SUCH_BUCKET", "PERMISSION_DENIED", " 403")
REQUEST_SECONDS = 60
DOWNLOAD_BYTES = 16 << 20


class Bucket(Files):
    concurrency = 32

    def __init__(self, scheme: str, system: Any) -> None:
        self._prefix = f"{scheme}://"
        self._system = system
        self._down_until = 0.0
        # For Google's buckets, pyarrow leaves out a folder unless an empty object stands for it.
        self.lists_one_level = scheme != "gs"
        # On Azure it makes an empty blob first, which stays if the upload never ends.
        self.shows_unfinished_as_empty = scheme == "az"

    def entry(self, address: str) -> Entry | None:
        info = self.retried(lambda: self._system.get_file_info(self._path(address)))
        return None if info.type == fs.FileType.NotFound else self._entry(info)

    def entries(self, folder: str, recursive: bool = False) -> list[Entry]:
        deep = recursive or not self.lists_one_level
        selector = fs.FileSelector(self._path(folder), allow_not_found=True, recursive=deep)
        found = {self._entry(info) for info in self.retried(lambda: self._system.get_file_info(selector))}
        for parent in {entry.address.rpartition("/")[0] for entry in found}:
            while len(parent) > len(folder):
                found.add(Entry(parent, "folder"))
                parent = parent.rpartition("/")[0]
        return [entry for entry in found if recursive or entry.address.rpartition("/")[0] == folder]

    def open(self, address: str) -> BinaryIO:
        file = self.retried(lambda: self._system.open_input_file(self._path(address)))
        return cast(BinaryIO, _Download(self, file))

    def write(self, address: str, data: bytes | memoryview) -> None:
        def upload() -> None:
            with self._system.open_output_stream(self._path(address), compression=None) as stream:
                stream.write(data)

        self.retried(upload)

    def delete(self, address: str) -> None:
        if self.entry(address):
            self.retried(lambda: self._system.delete_file(self._path(address)))

    def local_path(self, address: str) -> str:
        path = f"{_downloads()}/{address.replace('://', '/')}"
        if not Path(path).exists():
            LOCAL.write(path, self.read(address))
        return path

    def retried(self, request: Callable[[], Outcome]) -> Outcome:
        # Once one request has waited in vain, a million others should not each wait as long.
        for seconds in RETRY_SECONDS if time.monotonic() > self._down_until else ():
            try:
                return request()
            except OSError as error:
                if isinstance(error, FileNotFoundError) or any(word in str(error) for word in FINAL_FAILURES):
                    raise
            time.sleep(seconds)
        try:
            return request()
        except OSError:
            self._down_until = time.monotonic() + sum(RETRY_SECONDS)
            raise

    def _path(self, address: str) -> str:
        return address.removeprefix(self._prefix)

    def _entry(self, info: Any) -> Entry:
        address = self._prefix + info.path.rstrip("/")
        if info.type == fs.FileType.Directory:
            return Entry(address, "folder")
        # S3 gives milliseconds in a listing and whole seconds for one object.
        return Entry(address, "file", info.size, (info.mtime_ns or 0) // 10**9 * 10**9)


class _Download(io.RawIOBase):
    """One object, fetched in large ranges that are each retried."""

    def __init__(self, bucket: Bucket, file: Any) -> None:
        self._bucket, self._file, self._size = bucket, file, int(file.size())
        self._position = self._fetched_at = 0
        self._fetched = memoryview(b"")

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        ahead = self._position - self._fetched_at
        if not 0 <= ahead < len(self._fetched):
            # Only a reader that goes straight on is worth fetching ahead for.
            goes_on = self._fetched and ahead == len(self._fetched)
            self._fetch(max(len(buffer), DOWNLOAD_BYTES if goes_on else 0))
            ahead = 0
        data = self._fetched[ahead : ahead + len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def readall(self) -> bytes:
        return self.read(self._size) or b""

    def _fetch(self, wanted: int) -> None:
        def download() -> bytes:
            data: bytes = self._file.read_at(size, self._position)
            if len(data) < size:
                raise OSError("the download broke off")
            return data

        size = min(wanted, self._size - self._position)
        self._fetched, self._fetched_at = memoryview(self._bucket.retried(download)), self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        self._file.close()
        super().close()


def bucket_at(address: str) -> Bucket:
    scheme, _, path = address.partition("://")
    name = path.partition("/")[0]
    if scheme not in CONNECTORS or not name:
        raise CacheleakError(f"{scheme}://: an address must be s3://BUCKET/..., gs://BUCKET/... or az://CONTAINER/...")
    try:
        return connect(scheme, name)
    except (OSError, ValueError) as error:
        raise CacheleakError(f"Cannot connect to {scheme}://{name}: {error}") from error


@cache
def connect(scheme: str, name: str) -> Bucket:
    return Bucket(scheme, CONNECTORS[scheme](name))


def _s3(name: str) -> Any:
    endpoint = _variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")
    region = _variable("AWS_REGION", "AWS_DEFAULT_REGION")
    return fs.S3FileSystem(
        endpoint_override=endpoint and endpoint.rstrip("/"),
        # On AWS the bucket's own region is needed, which may not be the caller's.
        region=(region or "us-east-1") if endpoint else _bucket_region(name) or region,
        request_timeout=REQUEST_SECONDS,
        connect_timeout=10,
        allow_delayed_open=True,
    )


def _bucket_region(name: str) -> str | None:
    try:
        return str(fs.resolve_s3_region(name))
    except OSError:
        return None


def _gcs(name: str) -> Any:
    options: dict[str, Any] = {"retry_time_limit": timedelta(seconds=15)}
    if emulator := _variable("STORAGE_EMULATOR_HOST"):
        url = urlsplit(emulator if "://" in emulator else f"http://{emulator}")
        options |= {"scheme": url.scheme, "endpoint_override": url.netloc, "anonymous": True}
    elif token := _variable("GOOGLE_OAUTH_ACCESS_TOKEN"):
        options |= {"access_token": token, "credential_token_expiration": datetime.now(UTC) + timedelta(hours=12)}
    return fs.GcsFileSystem(**options)


def _azure(name: str) -> Any:
    pairs = (part.partition("=") for part in (_variable("AZURE_STORAGE_CONNECTION_STRING") or "").split(";"))
    given = {key.strip(): value for key, _, value in pairs}
    endpoint = urlsplit(given.get("BlobEndpoint", ""))
    hosted = not endpoint.path.strip("/")  # the account is in the host name, and not in the path as on an emulator
    account = given.get("AccountName") or _variable("AZURE_STORAGE_ACCOUNT", "AZURE_STORAGE_ACCOUNT_NAME")
    account = account or (endpoint.netloc.partition(".")[0] if hosted else endpoint.path.strip("/"))
    if not account:
        raise ValueError("set AZURE_STORAGE_ACCOUNT or AZURE_STORAGE_CONNECTION_STRING")
    options = {}
    if key := given.get("AccountKey") or _variable("AZURE_STORAGE_KEY", "AZURE_STORAGE_ACCOUNT_KEY"):
        options["account_key"] = key
    elif token := given.get("SharedAccessSignature") or _variable("AZURE_STORAGE_SAS_TOKEN"):
        options["sas_token"] = f"?{token.lstrip('?')}"
    if endpoint.netloc:
        host = endpoint.netloc.removeprefix(account) if hosted else endpoint.netloc
    else:
        host = f".blob.{given.get('EndpointSuffix', 'core.windows.net')}"
    return fs.AzureFileSystem(
        account,
        blob_storage_authority=host,
        dfs_storage_authority=host.replace(".blob.", ".dfs."),
        blob_storage_scheme=endpoint.scheme or "https",
        dfs_storage_scheme=endpoint.scheme or "https",
        **options,
    )


CONNECTORS = {"s3": _s3, "gs": _gcs, "az": _azure}


def _variable(*names: str) -> str | None:
    return next((value for name in names if (value := os.environ.get(name))), None)


@cache
def _downloads() -> str:
    folder = tempfile.mkdtemp(prefix="cacheleak-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
