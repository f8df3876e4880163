"""From `provider/name` to a provider. Each is imported only when named, since some take seconds to load."""

import dataclasses
from collections.abc import Callable
from pkgutil import resolve_name

from ipm.core import plugins
from ipm.core.provider import Provider, ProviderConfig, SetupFault
from ipm.errors import InputError
from ipm.models.providers.endpoints import DEFAULT_URLS
from ipm.models.providers.system import collector_paused
from ipm.seams import SHIPPED
from ipm.text import printable

_BUILT_IN = {
    "openai": "ipm.models.providers.openai:OpenAIProvider",
    "anthropic": "ipm.models.providers.anthropic:AnthropicProvider",
    "gemini": "ipm.models.providers.gemini:GeminiProvider",
    "azure": "ipm.models.providers.hosted:AzureProvider",
    "bedrock": "ipm.models.providers.hosted:BedrockProvider",
    "vertex": "ipm.models.providers.hosted:VertexProvider",
    **dict.fromkeys(("ollama", "vllm", "llamacpp"), "ipm.models.providers.openai:OpenAIProvider"),
    "hf": "ipm.models.providers.hf:HuggingFaceProvider",
    "command": "ipm.models.providers.command:CommandProvider",
    "scripted": "ipm.models.providers.scripted:ScriptedProvider",
    **SHIPPED["providers"],
}
_GROUP = "ipm.providers"
_NAMELESS = ("scripted", "symbolic")


def open_provider(model: str, config: ProviderConfig) -> Provider:
    kind, _, name = model.partition("/")
    config = dataclasses.replace(config, name=name, provider=kind)
    if kind not in _BUILT_IN:
        return _plug_in(kind, model)(config)
    if not name.strip() and kind not in _NAMELESS:
        what = "PROGRAM" if kind == "command" else "NAME"
        raise SetupFault(f"--model {model} is missing its second half; write {kind}/{what}")
    if config.base_url and kind not in DEFAULT_URLS:
        raise SetupFault(f"{kind} uses no server; drop --base-url, or reach the server with --model openai/NAME")
    with collector_paused():
        factory: Callable[[ProviderConfig], Provider] = resolve_name(_BUILT_IN[kind])
    return factory(config)


def _plug_in(kind: str, model: str) -> Callable[[ProviderConfig], Provider]:
    if kind not in (installed := plugins.installed(_GROUP)):
        known = ", ".join([*_BUILT_IN, *sorted(installed - _BUILT_IN.keys())])
        raise SetupFault(
            f"--model {printable(model)} names no known provider; write provider/name with one of {known} "
            "(openai/NAME with --base-url reaches any compatible server)"
        )
    try:
        factory: Callable[[ProviderConfig], Provider] = plugins.from_package(_GROUP, kind)
    except InputError as error:
        raise SetupFault(f"the provider {error}") from error
    return factory
