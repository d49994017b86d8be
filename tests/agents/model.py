"""A model that follows a script, served on loopback in OpenAI's, Anthropic's or Google's API."""

import json
import threading
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Protocol

Json = dict[str, Any]


@dataclass
class ToolCall:
    name: str
    arguments: Json
    namespace: str | None = None


# A text ends the program's run.
Reply = str | ToolCall


class Api(Protocol):
    path: str

    def events(self, reply: Reply, number: int) -> list[Json]:
        """The server-sent events that deliver the reply."""

    def tool_output(self, body: Json) -> str:
        """The output of the last tool call in a request."""


def strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


def text_of(content: str | list[Json]) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text", "") for part in content)


class OpenAi:
    path = "/v1/responses"

    def events(self, reply: Reply, number: int) -> list[Json]:
        item: Json
        if isinstance(reply, str):
            content = [{"type": "output_text", "text": reply}]
            item = {"type": "message", "role": "assistant", "content": content}
        else:
            item = {
                "type": "function_call",
                "call_id": f"call_{number}",
                "namespace": reply.namespace,
                "name": reply.name,
                "arguments": json.dumps(reply.arguments),
            }
        response = {"id": f"resp_{number}"}
        return [
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": response},
        ]

    def tool_output(self, body: Json) -> str:
        items = [it for it in body["input"] if it["type"] == "function_call_output"]
        return text_of(items[-1]["output"])


class Anthropic:
    path = "/v1/messages"

    def events(self, reply: Reply, number: int) -> list[Json]:
        block: Json
        if isinstance(reply, str):
            block, stop = {"type": "text", "text": ""}, "end_turn"
            delta = {"type": "text_delta", "text": reply}
        else:
            stop = "tool_use"
            block = {"type": stop, "id": f"toolu_{number}", "name": reply.name}
            arguments = json.dumps(reply.arguments)
            delta = {"type": "input_json_delta", "partial_json": arguments}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {
            "id": f"msg_{number}",
            "type": "message",
            "role": "assistant",
            "model": "scripted",
            "content": [],
            "usage": usage,
        }
        return [
            {"type": "message_start", "message": message},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
            {"type": "message_stop"},
        ]

    def tool_output(self, body: Json) -> str:
        contents = [message["content"] for message in body["messages"]]
        blocks = [block for it in contents if isinstance(it, list) for block in it]
        results = [block for block in blocks if block["type"] == "tool_result"]
        return text_of(results[-1]["content"])


class Google:
    path = ":streamGenerateContent"

    def events(self, reply: Reply, number: int) -> list[Json]:
        part: Json
        if isinstance(reply, str):
            part = {"text": reply}
        else:
            part = {"functionCall": {"name": reply.name, "args": reply.arguments}}
        content = {"role": "model", "parts": [part]}
        return [{"candidates": [{"content": content, "finishReason": "STOP"}]}]

    def tool_output(self, body: Json) -> str:
        parts = [part for content in body["contents"] for part in content["parts"]]
        results = [it["functionResponse"] for it in parts if "functionResponse" in it]
        return "\n".join(strings_in(results[-1]["response"]))


@dataclass
class Request:
    """What a program sent to the model."""

    api: Api
    body: Json

    def contains(self, text: str) -> bool:
        return any(text in string for string in strings_in(self.body))

    def tool_output(self) -> str:
        return self.api.tool_output(self.body)


Step = Reply | Callable[[Request], Reply]


class Model(ThreadingHTTPServer):
    def __init__(self, api: Api) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.api = api
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.steps: deque[Step] = deque()
        self.requests: list[Request] = []
        self.count = 0
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def script(self, *steps: Step) -> list[Request]:
        """Sets the next replies. The list that it returns fills with their requests."""
        self.steps, self.requests = deque(steps), []
        return self.requests

    def answer(self, body: Json) -> list[Json]:
        self.count += 1
        request = Request(self.api, body)
        self.requests.append(request)
        step = self.steps.popleft() if self.steps else "The script has ended."
        return self.api.events(step(request) if callable(step) else step, self.count)


class Handler(BaseHTTPRequestHandler):
    server: Model

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if not self.path.split("?")[0].endswith(self.server.api.path):
            self.send_error(404)
            return
        events = self.server.answer(json.loads(body))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, format: str, *args: object) -> None:
        pass
