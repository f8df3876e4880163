"""The models that a run calls."""

import os
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ipm.core.endings import CannotRun
from ipm.core.messages import Reply
from ipm.core.provider import EMBED, ROUTE, Provider, ProviderConfig, Traits
from ipm.errors import InputError
from ipm.experiment.settings import VERIFIER_ROLES, Operation, Settings
from ipm.models.meters.prices import PriceList, price_list
from ipm.models.providers.discovery import LOCAL_SERVERS
from ipm.models.providers.endpoints import DEFAULT_URLS, OTHER_KEY, VERIFIER_KEY, is_cloud, resolve_url
from ipm.models.providers.registry import open_provider

_EMBEDDING_PROVIDERS = ("openai", "azure", *LOCAL_SERVERS)


@dataclass
class Model:
    name: str
    replicas: list[Provider]
    prices: PriceList | None
    params: dict[str, Any] = field(default_factory=dict)
    traits: Traits = field(default_factory=Traits)
    tried: dict[str, Reply] = field(default_factory=dict)  # a reused run's preflight, by key


@dataclass(frozen=True)
class Models:
    main: Model
    verifier: Model | None
    routed: dict[str, Model] = field(default_factory=dict)  # by the name that a request gives
    open_embedder: Callable[[str], Model] | None = None
    _embedders: dict[str, Model] = field(default_factory=dict)  # by role; each is opened when it is first asked for

    @property
    def all(self) -> list[Model]:
        return [self.main, *filter(None, [self.verifier]), *self.routed.values(), *self._embedders.values()]

    def for_role(self, role: str) -> Model:
        if role.startswith(EMBED) and self.open_embedder:
            if role not in self._embedders:
                self._embedders[role] = self.open_embedder(role)
            return self._embedders[role]
        routed = self.routed.get(role.removeprefix(ROUTE)) if role.startswith(ROUTE) else None
        return routed or (role in VERIFIER_ROLES and self.verifier) or self.main

    async def close(self) -> None:
        for model in self.all:
            for replica in model.replicas:
                await replica.close()


def price_lists(settings: Settings, operation: Operation) -> tuple[PriceList | None, PriceList | None]:
    """The main model's prices and the verifier's. Without a verifier model, both are the main one's."""
    main = price_list(settings.model, settings.price, next(iter(operation.base_urls), None), settings.params)
    verifier = main
    if settings.verifier_model:
        url = _verifier_urls(settings, operation)[0]
        verifier = price_list(settings.verifier_model, settings.verifier_price, url, settings.verifier_params)
    if operation.max_usd is not None and not (main and verifier):
        model, flag = (settings.verifier_model, "--verifier-price") if main else (settings.model, "--price")
        raise InputError(f"--max-usd needs a price, and none is known for {model}; give {flag} IN,OUT")
    return main, verifier


def open_models(settings: Settings, operation: Operation, images: Path, script: Path | None) -> Models:
    def opened(name: str, urls: tuple[str | None, ...], prices: PriceList | None) -> Model:
        params = {settings.verifier_model: settings.verifier_params, settings.model: settings.params}.get(name, {})
        key = key_named_for(settings, operation, name, urls)
        usual = _verifiers_key(settings, operation) if name == settings.verifier_model else OTHER_KEY
        configs = [
            ProviderConfig("", url, params, operation.concurrency, operation.timeout, images, script, key, usual)
            for url in urls
        ]
        return Model(name, [open_provider(name, config) for config in configs], prices, params)

    def embedder(role: str) -> Model:
        name, asked = settings.model_for(role), role.removeprefix(EMBED)
        if name.partition("/")[0] not in _EMBEDDING_PROVIDERS:
            route = shlex.quote(f"{asked}=PROVIDER/{asked}")
            raise CannotRun(
                f"the agent asks for embeddings, and {main.name} has none; start a run with --route {route}"
            )
        prices = embedder_prices(settings, operation, name)
        if operation.max_usd is not None and not prices:
            route, price = shlex.quote(f"{asked}={name}"), shlex.quote(f"{asked}=IN,0")
            raise CannotRun(
                f"--max-usd needs a price, and none is known for {name}; "
                f"start a run with --route {route} --route-price {price}"
            )
        model = opened(name, operation.base_urls or (None,), prices)
        model.traits = Traits(local=main.traits.local)
        return model

    main_prices, verifier_prices = price_lists(settings, operation)
    main = opened(settings.model, operation.base_urls or (None,), main_prices)
    checker = settings.verifier_model
    verifier = opened(checker, _verifier_urls(settings, operation), verifier_prices) if checker else None
    routed = {
        name: opened(model, urls_beside(settings, operation, model), route_prices(settings, operation, name))
        for name, model in settings.routes.items()
    }
    return Models(main, verifier, routed, embedder)


def embedder_prices(settings: Settings, operation: Operation, model: str) -> PriceList | None:
    return price_list(model, settings.given_prices.get(model), next(iter(operation.base_urls), None))


def route_prices(settings: Settings, operation: Operation, name: str) -> PriceList | None:
    model = settings.routes[name]
    prices = price_list(model, settings.given_prices.get(model), urls_beside(settings, operation, model)[0])
    if operation.max_usd is not None and not prices:
        raise InputError(f"--max-usd needs a price, and none is known for {model}; give --route-price {name}=IN,OUT")
    return prices


def servers_of(settings: Settings, operation: Operation) -> dict[str, tuple[str, ...]]:
    """Where each served model is reached, whether an option says so or a variable does."""
    given = {model: urls_beside(settings, operation, model) for model in settings.routes.values()}
    given |= {settings.verifier_model or "": _verifier_urls(settings, operation), settings.model: operation.base_urls}
    return {
        model: tuple(resolve_url(provider, url) for url in urls or (None,))
        for model, urls in given.items()
        if model and (provider := model.partition("/")[0]) in DEFAULT_URLS
    }


def key_named_for(settings: Settings, operation: Operation, model: str, urls: tuple[str | None, ...]) -> str | None:
    """A key goes only to the servers of the model that it was named for."""
    same_servers = urls == (operation.base_urls or (None,)) and _same_provider(settings, model)
    return operation.api_key_env if same_servers else None


def _verifiers_key(settings: Settings, operation: Operation) -> str:
    """A key that goes to the model's server is the model's, so a verifier on another server has its own variable."""
    servers, provider = servers_of(settings, operation), settings.model.partition("/")[0]
    models, verifiers = (servers.get(name or "", ()) for name in (settings.model, settings.verifier_model))
    hosts = {urlsplit(url).netloc for url in models if not (operation.api_key_env or is_cloud(provider, url))}
    is_taken = hosts and not hosts.issuperset(urlsplit(url).netloc for url in verifiers)
    return VERIFIER_KEY if is_taken or os.environ.get(VERIFIER_KEY) else OTHER_KEY


def _verifier_urls(settings: Settings, operation: Operation) -> tuple[str | None, ...]:
    if operation.verifier_base_url:
        return (operation.verifier_base_url,)
    return urls_beside(settings, operation, settings.verifier_model or "")


def urls_beside(settings: Settings, operation: Operation, model: str) -> tuple[str | None, ...]:
    """Another model from the same provider is looked for on the same servers."""
    return (operation.base_urls if _same_provider(settings, model) else ()) or (None,)


def _same_provider(settings: Settings, model: str) -> bool:
    return settings.model.partition("/")[0] == model.partition("/")[0]
