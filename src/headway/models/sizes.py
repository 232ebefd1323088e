"""How large a request or a reply is, where no tokenizer is at hand."""

from headway.core.attachments import likely_tokens
from headway.core.messages import Message, Reply, Request
from headway.core.text import to_json

# Room for the chat template's own tokens around each message.
_AROUND_A_MESSAGE = 12
_BYTES_A_TOKEN = 3


def request_bytes(request: Request) -> int:
    """A token is at least one byte, so this is also the most tokens that the request can have.

    An attachment counts as the text that would take as many tokens, and not by its own bytes.
    """
    size = sum(map(_message_bytes, request.messages))
    options = request.options
    if options.tools or options.schema:
        size += len(to_json([options.tools, options.schema]).encode())
    return size


def reply_bytes(reply: Reply) -> int:
    return _message_bytes(reply.message) + len(reply.reasoning.encode())


def guess_tokens(size: int) -> int:
    """On the high side for English, which runs at about four bytes a token."""
    return -(-size // _BYTES_A_TOKEN)


def attachment_bytes(message: Message) -> int:
    return _BYTES_A_TOKEN * likely_tokens(message.attachments) if message.attachments else 0


def _message_bytes(message: Message) -> int:
    calls = "".join(call.name + call.arguments for call in message.tool_calls)
    text = message.text + calls + (message.echo or message.unread or "")
    return len(text.encode()) + attachment_bytes(message) + _AROUND_A_MESSAGE
