"""The in-process provider, on a tiny model with random weights that is built here, so nothing is downloaded."""

import asyncio
import json
from importlib.util import find_spec

import pytest

from ipm.core.provider import SetupFault, ToolsRefused
from tests.support.asking import CALCULATOR, CALL, ask, describe, request, using
from tests.support.needs import lacking

pytestmark = pytest.mark.slow

WORDS = ["<end>", *"abcdefghijklmnopqrstuvwxyz"]
CONTEXT = 48


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    if not (find_spec("torch") and find_spec("transformers")):
        lacking("hf", "install the hf extra")
    import tokenizers
    import torch
    import transformers

    path = tmp_path_factory.mktemp("model")
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: n for n, word in enumerate(WORDS)}, "a"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, eos_token="<end>")
    tokenizer.chat_template = "{% for message in messages %}{{ message.content }} {% endfor %}"
    tokenizer.save_pretrained(path)
    torch.manual_seed(0)
    shape = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.LlamaConfig(
        vocab_size=len(WORDS), max_position_embeddings=CONTEXT, eos_token_id=0, initializer_range=0.5, **shape
    )
    transformers.LlamaForCausalLM(config).save_pretrained(path)
    return path


def together(folder, requests, **config):
    """The replies, and the size of each batch."""

    async def work(provider):
        await provider.describe()
        sizes, generate = [], provider._model.generate
        provider._model.generate = lambda batch, deliver: sizes.append(len(batch)) or generate(batch, deliver)
        return await asyncio.gather(*(provider.complete(each, CALL) for each in requests)), sizes

    return using(f"hf/{folder}", None, work, **config)


def test_a_batch_gives_each_call_the_reply_that_it_would_get_alone(folder):
    requests = [request(" ".join(WORDS[1 : 2 + n]), 3 + 2 * n, temperature=n % 2, seed=n) for n in range(8)]
    batched, sizes = together(folder, requests)
    alone, ones = together(folder, requests, params={"batch_size": 1})
    assert (sizes, ones) == ([8], [1] * 8)
    assert batched == alone
    assert len({reply.text for reply in batched}) > 4
    for number, (asked, reply) in enumerate(zip(requests, batched, strict=True)):
        assert reply.usage.input == number + 1
        assert reply.usage.output == len(reply.text.split()) + (reply.finish == "stop") <= asked.max_tokens


def test_seeds_decide_samples_and_replies_end_by_themselves(folder):
    replies, _ = together(folder, [request("a b", 40, temperature=2, seed=seed) for seed in (1, 1, 2, 3, 4, 5, 6, 7)])
    assert replies[0] == replies[1] != replies[2]
    assert "stop" in {reply.finish for reply in replies}


def test_the_context_size_is_kept_to(folder):
    traits = describe(f"hf/{folder}", None)
    assert (traits.context_tokens, traits.local) == (CONTEXT, True)
    (long, tight, short), _ = together(folder, [request("a " * size, 20) for size in (CONTEXT, CONTEXT - 1, 2)])
    assert (long.finish, tight.usage.output) == ("over_context", 1)
    assert short == ask(f"hf/{folder}", None, request("a a", 20))


def test_what_it_cannot_do_is_refused_by_name(folder, tmp_path):
    with pytest.raises(ToolsRefused):
        ask(f"hf/{folder}", None, request(tools=(CALCULATOR,)))
    with pytest.raises(SetupFault, match="no --param top_p"):
        ask(f"hf/{folder}", None, params={"top_p": 0.9})
    with pytest.raises(SetupFault, match="could not be loaded"):
        ask(f"hf/{tmp_path}", None)


def test_a_models_own_code_is_never_run(folder, tmp_path):
    for name in ("tokenizer.json", "tokenizer_config.json", "chat_template.jinja"):
        (tmp_path / name).write_bytes((folder / name).read_bytes())
    classes = {"AutoConfig": "custom.Config", "AutoModelForCausalLM": "custom.Model"}
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "custom", "auto_map": classes}))
    (tmp_path / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(SetupFault, match="needs its own code"):
        describe(f"hf/{tmp_path}", None)
    assert not (tmp_path / "ran").exists()
