"""The scripted server of the other tests refuses, and loses, what the real ones do."""

import json
import re
from dataclasses import replace

import httpx2
import numpy as np
import pytest

from cosmos_demo.backends.server.chat_media import encode
from cosmos_demo.backends.server.dialects import Encoding
from cosmos_demo.catalog.reasoners import REASON2
from cosmos_demo.media import Clip
from tests.support.server_rules import STAMP_TOKENS, TEXT_TOKENS

LIKE = {
    "default": {"context": 16384, "trusting": False},
    "trusting": {"context": 16384},
    "no video": {"context": 16384, "most_videos": 0},
    "llama.cpp": {"context": 4096, "owner": "llamacpp"},
}


def media(encoding, count=20, size=(64, 96)):
    clip = Clip([np.zeros((*size, 3), np.uint8)] * count, [n / 4 for n in range(count)], count / 4)
    return encode(clip, replace(REASON2, total_pixels=None), encoding)


MEDIA = {encoding.name: media(encoding) for encoding in Encoding} | {
    "too long": media(Encoding.PICTURES, 17, (1024, 1024)),
    "too few times": replace(media(Encoding.JPEG_LIST), fields=media(Encoding.JPEG_LIST, 4).fields),
}


def post(url, model, sent):
    content = [*sent.parts, {"type": "text", "text": "Safe?"}]
    request = {"model": model, "messages": [{"role": "user", "content": content}], "stream": True}
    return httpx2.post(
        f"{url}/v1/chat/completions", json=request | sent.fields, trust_env=False, timeout=300
    )


def words(reply):
    return re.findall(r"[a-z_-]+", reply.json()["error"]["message"].lower())


@pytest.mark.parametrize("case", MEDIA)
@pytest.mark.parametrize("name", LIKE)
def test_both_refuse_a_request_or_show_the_model_as_many_frames(real, scripted, name, case):
    server = real(name)
    true = post(server.url, server.model, MEDIA[case])
    copy = post(scripted(server.model, **LIKE[name]).url, server.model, MEDIA[case])
    assert copy.status_code == true.status_code
    if true.is_success:
        tokens = json.loads(re.findall(r"data: (\{.*)", copy.text)[-1])["usage"]["prompt_tokens"]
        stamps = server.prompts()[0].count(" seconds>")
        assert tokens == TEXT_TOKENS + stamps * (6 + STAMP_TOKENS)
    else:
        assert set(words(copy)) <= set(words(true))
