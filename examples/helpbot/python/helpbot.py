"""A support chat in the terminal, with function calling through porta.

    PORTA_APP_TOKEN=... OPENAI_API_KEY=... MODEL=... python3 helpbot.py A-1

In a product, `main` is your backend, `answer` is the agent and `confirm` is the
customer's screen. Each holds one token, and only the agent's goes near the model.
"""

import json
import os
import sys
import urllib.error
import urllib.request
from collections.abc import Mapping
from typing import Any, NotRequired, TypedDict

PORTA_URL = os.environ.get("PORTA_URL", "http://127.0.0.1:8420")
MODEL_URL = os.environ.get("OPENAI_BASE_URL", "https://api.openai.com/v1")
PROMPT = "You are an internet provider's assistant. Never say that a queued request is done."
MAX_STEPS = 8


class Function(TypedDict):
    """What the model wants called; the arguments are JSON."""

    name: str
    arguments: str


class ToolCall(TypedDict):
    """One call of the model's."""

    id: str
    function: Function


class Message(TypedDict):
    """One message of Chat Completions."""

    role: str
    content: str | None
    tool_calls: NotRequired[list[ToolCall]]
    tool_call_id: NotRequired[str]


class Result(TypedDict):
    """A tool result. A call that was refused, or that waits, has one too."""

    content: list[dict[str, str]]


def send(url: str, token: str, body: Mapping[str, object] | None = None) -> Any:
    """POST a body, or else GET, and return the reply's JSON."""
    request = urllib.request.Request(
        url,
        data=None if body is None else json.dumps(body).encode(),
        headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
    )
    with urllib.request.urlopen(request, timeout=180) as reply:
        return json.load(reply)


def text_of(result: Result) -> str:
    """Return what the model should read of a result."""
    return "\n".join(block.get("text", "") for block in result["content"])


def answer(agent_token: str, messages: list[Message]) -> str:
    """Let the model call tools until it has something to say. porta decides each call."""
    tools = send(f"{PORTA_URL}/v1/tools?format=openai", agent_token)["tools"]
    for _ in range(MAX_STEPS):
        body = {"model": os.environ["MODEL"], "messages": messages, "tools": tools}
        completion = send(f"{MODEL_URL}/chat/completions", os.environ["OPENAI_API_KEY"], body)
        message: Message = completion["choices"][0]["message"]
        messages.append(message)
        if not message.get("tool_calls"):
            return message["content"] or ""
        for call in message["tool_calls"]:
            # With its id, a call is safe to send again: porta returns the first result.
            result = send(f"{PORTA_URL}/v1/calls", agent_token, {"id": call["id"], **call["function"]})
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": text_of(result)})
    return "I could not finish that."


def confirm(confirm_token: str) -> list[str]:
    """Put each waiting request to the customer, in porta's words, and return their ids."""
    requests = send(f"{PORTA_URL}/v1/requests", confirm_token)
    for request in requests:
        choice = "approve" if input(f"\n{request['text']}\nApprove? [y/N] ") == "y" else "deny"
        # The hash binds the answer to what was shown.
        url = f"{PORTA_URL}/v1/requests/{request['id']}/{choice}"
        print(send(url, confirm_token, {"hash": request["hash"]})["state"])
    return [request["id"] for request in requests]


def main(account: str) -> None:
    """Chat with the customer of an account, which your own sign-in has established."""
    app_token = os.environ["PORTA_APP_TOKEN"]
    conversation = send(f"{PORTA_URL}/v1/conversations", app_token, {"account": account, "profile": "customer"})
    agent_token = conversation["agent_token"]
    messages: list[Message] = [{"role": "system", "content": PROMPT}]
    while said := input("> "):
        try:
            # The limits apply here, before the model costs anything.
            send(f"{PORTA_URL}/v1/conversations/{conversation['id']}/turns", app_token, {"message": said})
            messages.append({"role": "user", "content": said})
            # The model's own text could drive the terminal, and so hide the confirmation that follows.
            reply = {"text": answer(agent_token, messages)}
            print(send(f"{PORTA_URL}/v1/conversations/{conversation['id']}/replies", app_token, reply)["text"])
            for request in confirm(conversation["confirm_token"]):
                outcome = text_of(send(f"{PORTA_URL}/v1/outcomes/{request}", agent_token))
                messages.append({"role": "user", "content": f"The outcome of request {request}: {outcome}"})
        except urllib.error.HTTPError as problem:
            print(problem.code, problem.read().decode(), file=sys.stderr)


if __name__ == "__main__":
    main(sys.argv[1])
