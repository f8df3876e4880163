"""What a server tells about itself and its models, for free."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

from ipm.core.provider import SetupFault
from ipm.models.providers.endpoints import Endpoint
from ipm.models.providers.failures import unknown_model
from ipm.models.wire import Json, as_count, as_object, as_objects, as_text

Get = Callable[[str], Awaitable[Json]]  # a URL's JSON object, or an empty one where it has none

LOCAL_SERVERS = ("ollama", "vllm", "llamacpp")
_OWNERS = {"llamacpp": "llamacpp", "vllm": "vllm", "library": "ollama"}


@dataclass
class Server:
    software: str | None = None  # one of LOCAL_SERVERS
    offered: tuple[str, ...] = ()
    context_tokens: int | None = None


async def discover(get: Get, endpoint: Endpoint, name: str) -> Server:
    models = await _models(get, endpoint)
    server = Server(offered=tuple(model["id"] for model in models))
    owners = [_OWNERS.get(str(model.get("owned_by"))) for model in models]
    server.software = next(filter(None, owners), endpoint.provider if endpoint.provider in LOCAL_SERVERS else None)
    entry = next((model for model in models if _answers_to(model, name)), {})
    # Other servers take aliases that they don't list, so there the first call decides. These list all that they
    # have, and llama.cpp would answer to any name, which would put the wrong one on the results.
    if models and not entry and server.software:
        raise unknown_model(endpoint, name, server.offered)
    sizes = (entry.get(key) for key in ("max_model_len", "context_length", "context_window", "max_input_tokens"))
    server.context_tokens = next(filter(as_count, sizes), None)
    if server.software == "llamacpp":
        settings = as_object((await get(f"{endpoint.root}/props")).get("default_generation_settings"))
        server.context_tokens = as_count(settings.get("n_ctx") or as_object(entry.get("meta")).get("n_ctx")) or None
    elif server.software != "vllm" and not endpoint.cloud:
        await ask_ollama(get, endpoint, name, server)
    return server


async def ask_ollama(get: Get, endpoint: Endpoint, name: str, server: Server) -> None:
    """Ollama tells a model's context size only while the model is loaded."""
    loaded = (await get(f"{endpoint.root}/api/ps")).get("models")
    if isinstance(loaded, list):
        server.software = "ollama"
        entry = next((model for model in as_objects(loaded) if _answers_to(model, name)), {})
        server.context_tokens = as_count(entry.get("context_length")) or server.context_tokens


def locate(endpoint: Endpoint, name: str) -> tuple[bool, int | None]:
    """Whether the model runs on this machine and, if it can be told, in which process."""
    if endpoint.provider not in LOCAL_SERVERS or not endpoint.loopback or re.search("[:-]cloud$", name):
        return False, None
    import psutil

    port = urlsplit(endpoint.url).port
    try:
        for found in psutil.net_connections("tcp"):
            if found.status == psutil.CONN_LISTEN and found.laddr and found.laddr.port == port and found.pid:
                program = psutil.Process(found.pid).name().lower()
                if program in ("ssh", "sshd", "kubectl"):  # a tunnel to another machine
                    return False, None
                return True, found.pid if re.search("llama|vllm", program) else None
    except psutil.Error:
        pass
    return True, None


async def _models(get: Get, endpoint: Endpoint) -> list[Json]:
    usual = re.sub("(/v1)*(/chat/completions)?$", "", endpoint.url, count=1) + "/v1"
    if endpoint.provider == "gemini":
        listed = as_objects((await get(f"{endpoint.root}/v1beta/models?pageSize=1000")).get("models"))
        named = {str(model.get("name")).removeprefix("models/"): model.get("inputTokenLimit") for model in listed}
        return [{"id": name, "max_input_tokens": tokens} for name, tokens in named.items()]
    if endpoint.provider == "anthropic":
        listing = await get(f"{endpoint.root}/v1/models")
    else:
        listing = await get(f"{endpoint.url}/models")
        if "data" not in listing and endpoint.url != usual and "data" in await get(f"{usual}/models"):
            raise SetupFault(f"{endpoint.url} is not where this server keeps its API; use --base-url {usual}")
    return [model for model in as_objects(listing.get("data")) if as_text(model.get("id"))]


def _answers_to(model: Json, name: str) -> bool:
    aliases = model.get("aliases")
    names = [model.get("id"), model.get("name"), model.get("model"), *(aliases if isinstance(aliases, list) else ())]
    return _plain(name) in {_plain(other) for other in names if isinstance(other, str)}


def _plain(name: str) -> str:
    """llama.cpp names a model by its file, and Ollama adds a tag."""
    name = name.lower()
    return (
        re.split(r"[/\\]", name)[-1].removesuffix(".gguf") if name.endswith(".gguf") else name.removesuffix(":latest")
    )
