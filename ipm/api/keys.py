"""Refusing to send one API key to two models' servers, since it belongs to at most one of them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from ipm.engine.sending.models import key_named_for, urls_of
from ipm.engine.setup import Setup
from ipm.errors import InputError
from ipm.models.providers.endpoints import CLOUD_KEYS, DEFAULT_URLS, find_endpoint

if TYPE_CHECKING:
    from ipm.scoring.judge import Judge


class _Served(NamedTuple):
    model: str
    urls: Sequence[str | None]
    api_key_env: str | None


def check_models_keys(setups: Iterable[Setup]) -> None:
    models = (_beside(setup, setup.settings.model) for setup in setups)
    _check(models, "give each of the [[models]] in a TOML file its own api_key_env")


def check_run_keys(setup: Setup, judge: "Judge | None") -> None:
    """The model, its routes and its judge. A verifier on another server is never given the model's key."""
    served = [_beside(setup, model) for model in (setup.settings.model, *setup.settings.routes.values())]
    if judge and judge.may_call:
        served.append(_Served(judge.choice.model, [judge.choice.base_url], judge.choice.api_key_env))
    if len(served) > 1:
        _check(served, "name the key's own variable with --api-key-env" + (" or --judge-api-key-env" if judge else ""))


def _beside(setup: Setup, model: str) -> _Served:
    settings, operation = setup.settings, setup.operation
    return _Served(model, urls_of(settings, operation, model), key_named_for(settings, operation, model))


def _check(served: Iterable[_Served], cure: str) -> None:
    first_use: dict[str, tuple[str, set[str]]] = {}
    for each in served:
        for variable, hosts in _keys_sent(each):
            other, other_hosts = first_use.setdefault(variable, (each.model, hosts))
            if not hosts <= other_hosts:
                raise InputError(
                    f"the key in {variable} would go to the servers of both {other} and {each.model}; "
                    f"unset it, and {cure}"
                )


def _keys_sent(served: _Served) -> Iterator[tuple[str, set[str]]]:
    """Each variable whose key is sent, with the model's hosts. A cloud's own key is at home on any of its hosts."""
    if (provider := served.model.partition("/")[0]) not in DEFAULT_URLS:
        return
    endpoints = [find_endpoint(provider, url, served.api_key_env) for url in served.urls]
    hosts = {urlsplit(endpoint.url).netloc for endpoint in endpoints}
    for endpoint in endpoints:
        if endpoint.key and not (endpoint.cloud and endpoint.key_variable in CLOUD_KEYS.get(provider, ())):
            yield endpoint.key_variable, hosts
