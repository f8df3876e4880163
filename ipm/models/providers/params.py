"""Options from `--param`, which go to the model as they are."""

from collections.abc import Mapping
from typing import Any

from ipm.core.provider import SetupFault

_RESERVED = {
    "use --model": ("model", "models"),
    "ipm writes the prompts": (
        "messages",
        "system",
        "prompt",
        "input",
        "contents",
        "systeminstruction",
        "instructions",
        "previous_response_id",
    ),
    "a job in the background could not be recorded": ("background",),
    "use --temperature or --sample-temperature": ("temperature", "do_sample"),
    "use --max-tokens": (
        "max_tokens",
        "max_completion_tokens",
        "max_output_tokens",
        "maxoutputtokens",
        "max_new_tokens",
        "n_predict",
        "num_predict",
    ),
    "each sample is a call of its own": ("n", "n_cmpl", "best_of", "num_return_sequences"),
    "ipm reads whole replies": ("stream", "stream_options"),
    "the rung decides which tools there are": ("tools", "tool_choice", "functions", "function_call"),
    "a cut prompt would be scored as if it were whole": ("truncate_prompt_tokens",),
    "parameters are stored with the run, so put the key in IPM_API_KEY": ("api_key", "authorization"),
}


def check_params(params: Mapping[str, Any]) -> None:
    for reason, names in _RESERVED.items():
        for name in params:
            if name.lower() in names:
                raise SetupFault(f"--param cannot set {name}: {reason}")
