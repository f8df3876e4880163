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
    "azure": "",  # these three depend on the account
    "bedrock": "",
    "vertex": "",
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
# These have a sign-in of their own, and need no key.
_HOSTED_KEYS = {"azure": ("AZURE_OPENAI_API_KEY",), "bedrock": ("AWS_BEARER_TOKEN_BEDROCK",), "vertex": ("",)}
_SIGN_INS = {
    "azure": "set AZURE_OPENAI_API_KEY, or run `az login`",
    "bedrock": "set AWS_BEARER_TOKEN_BEDROCK, or sign in as for the AWS command line",
    "vertex": "run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS",
}
_NAMED: set[str] = set()  # every other variable that this process has read a key from
_CLOUD_HOSTS = {
    "openai": r"([a-z]+\.)?api\.openai\.com",
    "anthropic": r"api\.anthropic\.com",
    "gemini": r"generativelanguage\.googleapis\.com",
    "azure": r"[\w-]+\.(openai|cognitiveservices|services\.ai)\.azure\.com",
    "bedrock": r"bedrock-runtime(-fips)?\.[a-z0-9-]+\.amazonaws\.com",
    "vertex": r"([a-z0-9-]+-)?aiplatform(\.(us|eu)\.rep)?\.googleapis\.com",
}
_URL_VARIABLES = {
    "openai": "OPENAI_BASE_URL",
    "anthropic": "ANTHROPIC_BASE_URL",
    "gemini": "GOOGLE_GEMINI_BASE_URL",
    "azure": "AZURE_OPENAI_ENDPOINT",
    "bedrock": "ANTHROPIC_BEDROCK_BASE_URL",
    "vertex": "ANTHROPIC_VERTEX_BASE_URL",
}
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
    def sign_in(self) -> str:
        """What to do if the server will not let ipm in."""
        return (not self.key and _SIGN_INS.get(self.provider)) or f"set {self.key_variable} to a valid key for it"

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
            "https://RESOURCE.openai.azure.com/openai/v1 and --model azure/DEPLOYMENT"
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
    url = _named_url(provider, base_url)
    return re.sub("(/openai)?(/v1)?$", "/openai/v1", url, count=1) if provider == "azure" else url


def _named_url(provider: str, base_url: str | None) -> str:
    if base_url:
        return check_base_url(base_url)
    if (variable := _URL_VARIABLES.get(provider)) and os.environ.get(variable):
        return check_base_url(os.environ[variable], variable)
    if provider == "ollama" and (host := os.environ.get("OLLAMA_HOST", "").strip().strip("\"'")):
        return check_base_url(_ollama_url(host), "OLLAMA_HOST")
    return DEFAULT_URLS[provider] or check_base_url(_regional_url(provider), "the region")


def _regional_url(provider: str) -> str:
    if provider == "vertex":
        region = vertex_region()
        host = {"global": "aiplatform", "us": "aiplatform.us.rep", "eu": "aiplatform.eu.rep"}.get(region)
        return f"https://{host or f'{region}-aiplatform'}.googleapis.com/v1"
    if provider == "azure":
        raise SetupFault("AZURE_OPENAI_ENDPOINT is not set; set it to https://RESOURCE.openai.azure.com")
    if not (region := os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION", "")):
        raise SetupFault("AWS_REGION is not set; set it to Bedrock's region, such as us-east-1")
    return f"https://bedrock-runtime.{region}.amazonaws.com"


def vertex_region() -> str:
    return os.environ.get("CLOUD_ML_REGION") or os.environ.get("GOOGLE_CLOUD_LOCATION") or "global"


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
    """A hosted cloud may also be at a private address, which only the user's own environment can vouch for."""
    if provider in _HOSTED_KEYS and os.environ.get(_URL_VARIABLES[provider]) and url == resolve_url(provider, None):
        return True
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
    if provider in _HOSTED_KEYS and not cloud:
        raise SetupFault(
            f"{url} is not an address of {provider.title()}'s, and would get your sign-in; "
            f"if you mean that, put it in {_URL_VARIABLES[provider]}"
        )
    variables = (_HOSTED_KEYS | CLOUD_KEYS)[provider] if cloud else (usual_key,)
    if api_key_env is not None:
        if not re.fullmatch(r"[A-Za-z_]\w*", api_key_env, re.ASCII):  # it may be the key itself, so it is not repeated
            raise SetupFault("api_key_env takes the name of the variable that holds the key, such as GROQ_API_KEY")
        variables = (api_key_env,)
    variable = next((name for name in variables if os.environ.get(name, "").strip()), variables[0])
    key = os.environ.get(variable, "").strip() or None
    if key or api_key_env:
        _NAMED.add(variable)
    if api_key_env and key is None:
        shown = variable if variable.isupper() else "the variable that api_key_env names"
        raise SetupFault(f"{shown} is not set; set it to the key for {url}")
    if cloud and key is None and provider in CLOUD_KEYS:
        raise SetupFault(f"{variable} is not set; set it to your key, or name another server with --base-url")
    if key and not (key.isascii() and key.isprintable()):
        raise SetupFault(f"{variable} holds a line break or a character that no key has; copy the key again")
    return Endpoint(provider, url, cloud, variable, key)


def key_variables(*more: str | None) -> set[str]:
    return {*KEY_VARIABLES, *_NAMED, *filter(None, more)}


def key_redactor(*more_variables: str | None) -> Redactor:
    """Takes the API keys that this process knows out of what a server or a program sent back."""
    return Redactor(filter(is_rare, (os.environ.get(name, "").strip() for name in key_variables(*more_variables))))
