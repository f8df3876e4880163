"""Where a provider's requests go, and which key goes with them."""

import ipaddress
import os
import re
from dataclasses import dataclass, field
from itertools import chain
from urllib.parse import urlsplit

from ipm.core.provider import SetupFault
from ipm.redaction import Redactor, is_rare
from ipm.text import printable

DEFAULT_URLS = {
    "openai": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com",
    "gemini": "https://generativelanguage.googleapis.com",
    "ollama": "http://127.0.0.1:11434/v1",
    "vllm": "http://127.0.0.1:8000/v1",
    "llamacpp": "http://127.0.0.1:8080/v1",
}
OTHER_KEY, VERIFIER_KEY = "IPM_API_KEY", "IPM_VERIFIER_API_KEY"
CLOUD_KEYS = {
    "openai": ("OPENAI_API_KEY",),
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    "gemini": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
}
KEY_VARIABLES = (OTHER_KEY, VERIFIER_KEY, "OPENAI_ADMIN_KEY", *chain(*CLOUD_KEYS.values()))
_NAMED: set[str] = set()  # every api_key_env that this process has read
_CLOUD_HOSTS = {
    "openai": r"([a-z]+\.)?api\.openai\.com",
    "anthropic": r"api\.anthropic\.com",
    "gemini": r"generativelanguage\.googleapis\.com",
}
_URL_VARIABLES = {"openai": "OPENAI_BASE_URL", "anthropic": "ANTHROPIC_BASE_URL", "gemini": "GOOGLE_GEMINI_BASE_URL"}
_EXAMPLE = "http://127.0.0.1:8000/v1"


@dataclass(frozen=True)
class Endpoint:
    provider: str
    url: str
    cloud: bool  # the provider's own service, the only place where its key goes
    key_variable: str
    key: str | None = field(repr=False)

    @property
    def loopback(self) -> bool:
        host = urlsplit(self.url).hostname or ""
        try:
            address = ipaddress.ip_address(host)
        except ValueError:
            return host == "localhost"
        return address.is_loopback or address.is_unspecified

    @property
    def root(self) -> str:
        """The URL without the API's version, where a server keeps its own routes."""
        return re.sub("(/v1(beta)?)+$", "", self.url)


def check_base_url(url: str, source: str = "--base-url") -> str:
    """The URL without a final slash. One that may hold a secret is refused, and is not repeated in the message."""
    url = url.strip()
    if re.search(r"\?api-version=[\w.-]*$", url):
        raise SetupFault(
            f"{source} has Azure's ?api-version=, which its current API does without; use "
            f"https://RESOURCE.openai.azure.com/openai/v1, --model openai/DEPLOYMENT, and the key in {OTHER_KEY}"
        )
    if re.search("[@?#]", url) or key_redactor()(os.fsencode(url)) != os.fsencode(url):
        raise SetupFault(
            f"{source} holds a password, a key or a query, and URLs are stored with the run; "
            f"remove it, and put the key in {OTHER_KEY}"
        )
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        (parts.hostname or "").encode("idna")
    except ValueError:
        valid = False
    if not valid or " " in url or printable(url) != url:
        raise SetupFault(f"{source} is not an http or https URL; write it like {_EXAMPLE}")
    return url.rstrip("/")


def resolve_url(provider: str, base_url: str | None) -> str:
    if base_url:
        return check_base_url(base_url)
    if (variable := _URL_VARIABLES.get(provider)) and os.environ.get(variable):
        return check_base_url(os.environ[variable], variable)
    if provider == "ollama" and (host := os.environ.get("OLLAMA_HOST", "").strip().strip("\"'")):
        return check_base_url(_ollama_url(host), "OLLAMA_HOST")
    return DEFAULT_URLS[provider]


def _ollama_url(setting: str) -> str:
    """As Ollama's clients read it: the scheme, the host and the port may each be left out."""
    scheme, _, rest = setting.rpartition("://")
    address, _, path = rest.partition("/")
    if address.count(":") > 1 and not address.startswith("["):
        address = f"[{address}]"
    if not scheme and not re.search(r":\d+$", address):
        address += ":11434"
    # A server that listens on every address is reached on loopback.
    address = re.sub(r"^(0\.0\.0\.0|\[::\]|)(?=:\d+$|$)", "127.0.0.1", address, count=1)
    return f"{scheme or 'http'}://{address}/{path}".rstrip("/").removesuffix("/v1") + "/v1"


def is_cloud(provider: str, url: str) -> bool:
    parts = urlsplit(url)
    return (
        provider in _CLOUD_HOSTS
        and parts.scheme == "https"
        and re.fullmatch(rf"{_CLOUD_HOSTS[provider]}(:443)?", parts.netloc.lower()) is not None
    )


def find_endpoint(
    provider: str, base_url: str | None, api_key_env: str | None = None, usual_key: str = OTHER_KEY
) -> Endpoint:
    url = resolve_url(provider, base_url)
    cloud = is_cloud(provider, url)
    variables = CLOUD_KEYS[provider] if cloud else (usual_key,)
    if api_key_env is not None:
        if not re.fullmatch(r"[A-Za-z_]\w*", api_key_env, re.ASCII):  # it may be the key itself, so it is not repeated
            raise SetupFault("api_key_env takes the name of the variable that holds the key, such as GROQ_API_KEY")
        variables = (api_key_env,)
        _NAMED.add(api_key_env)
    variable = next((name for name in variables if os.environ.get(name, "").strip()), variables[0])
    key = os.environ.get(variable, "").strip() or None
    if api_key_env and key is None:
        shown = variable if variable.isupper() else "the variable that api_key_env names"
        raise SetupFault(f"{shown} is not set; set it to the key for {url}")
    if cloud and key is None:
        raise SetupFault(f"{variable} is not set; set it to your key, or name another server with --base-url")
    if key and not (key.isascii() and key.isprintable()):
        raise SetupFault(f"{variable} holds a line break or a character that no key has; copy the key again")
    return Endpoint(provider, url, cloud, variable, key)


def key_variables(*more: str | None) -> set[str]:
    return {*KEY_VARIABLES, *_NAMED, *filter(None, more)}


def key_redactor(*more_variables: str | None) -> Redactor:
    """Takes the API keys that this process knows out of what a server or a program sent back."""
    return Redactor(filter(is_rare, (os.environ.get(name, "").strip() for name in key_variables(*more_variables))))
