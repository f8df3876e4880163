"""Pointing the usual SDKs at the gateway: by a program's environment, or as ready clients."""

import os
import ssl
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal

from ipm.models.providers.endpoints import key_redactor, key_variables

_OPENAI_URLS = ("OPENAI_BASE_URL", "OPENAI_API_BASE")
_ANTHROPIC_URLS = ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE")
_CLASSES = {"openai": "OpenAI", "anthropic": "Anthropic"}


@dataclass(frozen=True)
class Access:
    url: str
    token: str

    def environment(self, more_keys: Iterable[str]) -> dict[str, str]:
        """This process's own, less every variable that holds one of its keys."""
        keys = key_variables(*more_keys)
        redact = key_redactor(*keys)
        kept = {
            name: value
            for name, value in os.environ.items()
            if name not in keys and redact(os.fsencode(value)) == os.fsencode(value)
        }
        direct = ",".join(filter(None, [kept.get("no_proxy") or kept.get("NO_PROXY"), "127.0.0.1"]))
        return kept | self.variables | dict.fromkeys(("NO_PROXY", "no_proxy"), direct)

    @property
    def variables(self) -> dict[str, str]:
        return {
            **dict.fromkeys(_OPENAI_URLS, f"{self.url}/v1"),
            **dict.fromkeys(_ANTHROPIC_URLS, self.url),
            "GOOGLE_GEMINI_BASE_URL": self.url,
            **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"), self.token),
            "OPENAI_AGENTS_DISABLE_TRACING": "1",  # its traces would go to OpenAI, with the token
        }

    def client(self, sdk: Literal["openai", "anthropic"], blocking: bool) -> Any:
        """ipm does the waiting and the retrying, so the client does neither."""
        module, prefix = import_module(sdk), "" if blocking else "Async"
        # The gateway has no TLS, and loading the usual certificates would cost more than the trial's calls.
        http = getattr(module, f"Default{prefix}HttpxClient")(
            verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), trust_env=False
        )
        url = f"{self.url}/v1" if sdk == "openai" else self.url
        return getattr(module, prefix + _CLASSES[sdk])(
            base_url=url, api_key=self.token, http_client=http, timeout=None, max_retries=0
        )

    def masked(self, content: bytes) -> bytes:
        """Mask the token and the URL. They differ at each start, so they would change a call's key or be stored."""
        return content.replace(self.token.encode(), b"[token]").replace(self.url.encode(), b"[gateway]")
