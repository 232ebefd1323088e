"""A stream's pieces are joined, so that the store recognises a secret."""

import json

from headway.core.secrets import mask
from headway.wire.split_secrets import _join


def test_a_short_password_stays_beside_its_name():
    text = "The address is postgresql://me:hunter2@db/shop, as you asked."
    events = [{"content": text[start : start + 3]} for start in range(0, len(text), 3)]
    _join([(event, "content") for event in events])
    assert "".join(event["content"] for event in events) == text
    assert "hunter2" not in "".join(event["content"] for event in json.loads(mask(json.dumps(events))))
