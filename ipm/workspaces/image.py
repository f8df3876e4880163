"""The Docker image: built on first use, and tagged by its content."""

import io
import os
import tarfile
from collections.abc import Callable

from docker import DockerClient
from docker.errors import APIError, BuildError

from ipm.errors import InputError
from ipm.workspaces.sources import fingerprint, read_sources

BASE_IMAGE_VARIABLE = "IPM_SANDBOX_BASE_IMAGE"


def ensure_image(client: DockerClient, notify: Callable[[str], None]) -> str:
    sources = read_sources("ipm_guest.py", "guest.wit")
    base = os.environ.get(BASE_IMAGE_VARIABLE, "").strip()
    # A user's own base is known by its id, so that rebuilding it under the same name takes effect.
    if _image_id(client, tag := _tag(client, sources, base)):
        return tag
    notify(f"Building the sandbox's Docker image{f' on {base}' if base else ''}; this happens once.")
    try:
        image, _ = client.images.build(
            fileobj=_archive(sources),
            custom_context=True,
            buildargs={"BASE_IMAGE": base} if base else {},
            network_mode="none",
            use_config_proxy=False,
            rm=True,
            forcerm=True,
            timeout=1800,
        )
    except (BuildError, APIError) as error:
        raise InputError(
            f"the sandbox's Docker image did not build ({' '.join(str(error).split())[-200:]}); "
            f"set {BASE_IMAGE_VARIABLE} to an image with Python 3.11 or later that the engine can get, "
            "or use --sandbox wasm"
        ) from None
    tag = _tag(client, sources, base)  # again, as the build may have pulled the base
    image.tag(*tag.split(":"))
    return tag


def _tag(client: DockerClient, sources: dict[str, bytes], base: str) -> str:
    return f"ipm-sandbox:{fingerprint(sources, base, _image_id(client, base) if base else '')}"


def _image_id(client: DockerClient, name: str) -> str:
    try:
        return str(client.images.get(name).id)
    except APIError:  # absent, or not a name at all: the build says which
        return ""


def _archive(sources: dict[str, bytes]) -> io.BytesIO:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in sources.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    buffer.seek(0)
    return buffer
