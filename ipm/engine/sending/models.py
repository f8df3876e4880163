"""The models that a run calls: where each is, its key and its prices. All follow from its name."""

import os
import shlex
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ipm.core.endings import CannotRun
from ipm.core.provider import Provider, ProviderConfig, Traits
from ipm.errors import InputError
from ipm.experiment.settings import Operation, Settings
from ipm.models.meters.prices import PriceList, price_list
from ipm.models.providers.discovery import LOCAL_SERVERS
from ipm.models.providers.endpoints import DEFAULT_URLS, OTHER_KEY, VERIFIER_KEY, is_cloud, resolve_url
from ipm.models.providers.registry import open_provider

_EMBEDDING_PROVIDERS = ("openai", "azure", *LOCAL_SERVERS)
_NO_PRICE = "--max-usd needs a price, and none is known for {}"


@dataclass
class Model:
    name: str
    replicas: list[Provider]
    prices: PriceList | None
    params: dict[str, Any] = field(default_factory=dict)
    traits: Traits = field(default_factory=Traits)


class Models:
    """A model for embeddings is opened when it is first asked for, and the others at once."""

    def __init__(self, settings: Settings, operation: Operation, images: Path, script: Path | None) -> None:
        self._settings, self._operation, self._images, self._script = settings, operation, images, script
        self.by_name = {name: self._open(name, prices) for name, prices in price_lists(settings, operation).items()}
        self.main = self.by_name[settings.model]

    @property
    def all(self) -> list[Model]:
        return list(self.by_name.values())

    def for_role(self, role: str) -> Model:
        if (name := self._settings.model_for(role)) not in self.by_name:
            self.by_name[name] = self._open_embedder(name)
        return self.by_name[name]

    async def close(self) -> None:
        for model in self.all:
            for replica in model.replicas:
                await replica.close()

    def _open(self, name: str, prices: PriceList | None) -> Model:
        settings, operation = self._settings, self._operation
        config = ProviderConfig(
            "",
            params=_params_of(settings, name),
            connections=operation.concurrency,
            timeout=operation.timeout,
            images=self._images,
            script=self._script,
            api_key_env=key_named_for(settings, operation, name),
            usual_key=_verifiers_key(settings, operation) if name == settings.verifier_model else OTHER_KEY,
        )
        replicas = [open_provider(name, replace(config, base_url=url)) for url in urls_of(settings, operation, name)]
        return Model(name, replicas, prices, dict(config.params))

    def _open_embedder(self, name: str) -> Model:
        provider, _, asked = name.partition("/")
        if provider not in _EMBEDDING_PROVIDERS:
            route = shlex.quote(f"{asked}=PROVIDER/{asked}")
            raise CannotRun(
                f"the agent asks for embeddings, and {self.main.name} has none; start a run with --route {route}"
            )
        if not (prices := prices_of(self._settings, self._operation, name)) and self._operation.max_usd is not None:
            route, price = shlex.quote(f"{asked}={name}"), shlex.quote(f"{asked}=IN,0")
            raise CannotRun(f"{_NO_PRICE.format(name)}; start a run with --route {route} --route-price {price}")
        return replace(self._open(name, prices), traits=Traits(local=self.main.traits.local))


def price_lists(settings: Settings, operation: Operation) -> dict[str, PriceList | None]:
    """For each model that the options name, the main one first. Under --max-usd, each must have one."""
    flags = {settings.model: "--price "}
    if settings.verifier_model:
        flags[settings.verifier_model] = "--verifier-price "
    for name, model in settings.routes.items():
        flags.setdefault(model, f"--route-price {name}=")
    found = {model: prices_of(settings, operation, model) for model in flags}
    for model, prices in found.items():
        if operation.max_usd is not None and not prices:
            raise InputError(f"{_NO_PRICE.format(model)}; give {flags[model]}IN,OUT")
    return found


def prices_of(settings: Settings, operation: Operation, model: str) -> PriceList | None:
    url = urls_of(settings, operation, model)[0]
    return price_list(model, settings.given_prices.get(model), url, _params_of(settings, model))


def urls_of(settings: Settings, operation: Operation, model: str) -> tuple[str | None, ...]:
    """Another model from the same provider is looked for on the same servers. None is the provider's usual one."""
    if model == settings.verifier_model and operation.verifier_base_url:
        return (operation.verifier_base_url,)
    return (operation.base_urls if _same_provider(settings, model) else ()) or (None,)


def servers_of(settings: Settings, operation: Operation) -> dict[str, tuple[str, ...]]:
    """Where each served model is reached, whether an option says so or a variable does."""
    return {
        model: tuple(resolve_url(provider, url) for url in urls_of(settings, operation, model))
        for model in settings.given_prices
        if (provider := model.partition("/")[0]) in DEFAULT_URLS
    }


def key_named_for(settings: Settings, operation: Operation, model: str) -> str | None:
    """A key goes only to the servers of the model that it was named for."""
    same_servers = urls_of(settings, operation, model) == urls_of(settings, operation, settings.model)
    return operation.api_key_env if same_servers and _same_provider(settings, model) else None


def _verifiers_key(settings: Settings, operation: Operation) -> str:
    """A key that goes to the model's server is the model's, so a verifier on another server has its own variable."""
    servers, provider = servers_of(settings, operation), settings.model.partition("/")[0]
    models, verifiers = (servers.get(name or "", ()) for name in (settings.model, settings.verifier_model))
    hosts = {urlsplit(url).netloc for url in models if not (operation.api_key_env or is_cloud(provider, url))}
    is_taken = hosts and not hosts.issuperset(urlsplit(url).netloc for url in verifiers)
    return VERIFIER_KEY if is_taken or os.environ.get(VERIFIER_KEY) else OTHER_KEY


def _params_of(settings: Settings, model: str) -> dict[str, Any]:
    return {settings.verifier_model: settings.verifier_params, settings.model: settings.params}.get(model, {})


def _same_provider(settings: Settings, model: str) -> bool:
    return settings.model.partition("/")[0] == model.partition("/")[0]
