"""Calls a real `scoria serve` with OpenAI's and Cohere's Python clients. `make check-clients` runs it."""

import os
import subprocess
import threading
import unittest
from typing import Annotated, Any, Literal

import cohere
import openai
from pydantic import BaseModel, Field

MODEL = os.environ["CHAT_MODEL"]
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
TOKEN = "secret"
QUESTION = "What is the capital of France?"
WEATHER = "What is the weather in Paris?"


class Landmark(BaseModel):
    name: Annotated[str, Field(max_length=20)]
    kind: Literal["tower", "museum", "bridge"]


class City(BaseModel):
    name: Annotated[str, Field(max_length=20)]
    millions: Annotated[int, Field(ge=1, le=40)]
    landmarks: Annotated[list[Landmark], Field(min_length=1, max_length=2)]


class Weather(BaseModel):
    """Gives the weather in a city."""

    city: Annotated[str, Field(max_length=20)]
    unit: Literal["celsius", "fahrenheit"]


def start_server() -> str:
    command = [os.environ["SCORIA"], "serve", "--listen", "127.0.0.1:0", "--model", MODEL, "--model", RERANKER]
    server = subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=os.environ | {"SCORIA_SERVE_TOKEN": TOKEN}
    )
    assert server.stderr
    unittest.addModuleCleanup(server.stderr.close)
    unittest.addModuleCleanup(server.wait)
    unittest.addModuleCleanup(server.terminate)
    log = ""
    for line in server.stderr:
        log += line
        if "msg=listening url=" in line:
            threading.Thread(target=server.stderr.read, daemon=True).start()
            return line.split("url=")[1].strip()
    raise RuntimeError(log)


def with_model(**fields: Any) -> dict[str, Any]:
    return {"model": MODEL, **fields}


def asking(text: str) -> Any:
    return [{"role": "user", "content": text}]


class Clients(unittest.TestCase):
    url: str
    client: Any

    @classmethod
    def setUpClass(cls) -> None:
        cls.url = start_server()
        # Without the last option, the client would accept an answer that lacks a field or has one of the wrong type.
        cls.client = openai.OpenAI(
            base_url=cls.url + "/v1", api_key=TOKEN, max_retries=0, _strict_response_validation=True
        )
        cls.addClassCleanup(cls.client.close)

    def test_chat_whole_and_streamed(self) -> None:
        request = with_model(messages=asking(QUESTION), temperature=0.3, seed=1, n=2, max_completion_tokens=12)
        request.update(
            logprobs=True, top_logprobs=2, extra_body={"top_k": 40, "min_p": 0.05, "repetition_penalty": 1.05}
        )
        whole = self.client.chat.completions.create(**request)
        with self.client.chat.completions.stream(**request, stream_options={"include_usage": True}) as stream:
            streamed = stream.until_done().current_completion_snapshot
        self.assertIn("Paris", whole.choices[0].message.content)
        for a, b in zip(whole.choices, streamed.choices, strict=True):
            self.assertEqual((a.message.content, a.finish_reason), (b.message.content, b.finish_reason))
            self.assertEqual(a.logprobs.content, b.logprobs.content)
            self.assertEqual(b"".join(bytes(token.bytes) for token in a.logprobs.content).decode(), a.message.content)
        self.assertEqual(whole.usage.total_tokens, streamed.usage.total_tokens)
        self.assertGreater(streamed.usage.prompt_tokens_details.cached_tokens, 0)

    def test_chat_parse(self) -> None:
        request = with_model(messages=asking("Describe Paris in JSON."), response_format=City, seed=2)
        whole = self.client.chat.completions.parse(**request).choices[0].message
        with self.client.chat.completions.stream(**request) as stream:
            self.assertEqual(stream.get_final_completion().choices[0].message.parsed, whole.parsed)
        self.assertIsInstance(whole.parsed, City)

    def test_chat_tools(self) -> None:
        messages, tools = asking(WEATHER), [openai.pydantic_function_tool(Weather)]
        request = with_model(messages=messages, tools=tools, temperature=0)
        forced = {"type": "function", "function": {"name": "Weather"}}
        with self.client.chat.completions.stream(**request, tool_choice=forced) as stream:
            choice = stream.get_final_completion().choices[0]
        [call] = choice.message.tool_calls
        self.assertEqual((choice.finish_reason, choice.message.content), ("tool_calls", None))
        self.assertIsInstance(call.function.parsed_arguments, Weather)
        messages += [choice.message, {"role": "tool", "tool_call_id": call.id, "content": "It rains."}]
        answer = self.client.chat.completions.create(**request, tool_choice="none", max_tokens=8).choices[0].message
        self.assertTrue(answer.content and not answer.tool_calls)

    def test_responses_whole_and_streamed(self) -> None:
        request = with_model(
            instructions="Answer in one sentence.", input=QUESTION, temperature=0, max_output_tokens=60
        )
        whole = self.client.responses.create(**request, include=["message.output_text.logprobs"])
        with self.client.responses.stream(**request) as stream:
            deltas = "".join(event.delta for event in stream if event.type == "response.output_text.delta")
        self.assertIn("Paris", whole.output_text)
        self.assertEqual(deltas, whole.output_text)
        self.assertEqual("".join(token.token for token in whole.output[-1].content[0].logprobs), whole.output_text)
        *_, last = self.client.responses.create(**request | {"max_output_tokens": 2}, stream=True)
        self.assertEqual(
            (last.type, last.response.incomplete_details.reason), ("response.incomplete", "max_output_tokens")
        )

    def test_responses_parse(self) -> None:
        request = with_model(input="Describe Paris in JSON.", text_format=City, temperature=0)
        whole = self.client.responses.parse(**request).output_parsed
        with self.client.responses.stream(**request) as stream:
            self.assertEqual(stream.get_final_response().output_parsed, whole)
        self.assertIsInstance(whole, City)

    def test_responses_tools(self) -> None:
        request = with_model(tools=[openai.pydantic_function_tool(Weather)], temperature=0)
        forced = {"type": "function", "name": "Weather"}
        with self.client.responses.stream(**request, input=WEATHER, tool_choice=forced) as stream:
            [call] = stream.get_final_response().output
        self.assertIsInstance(call.parsed_arguments, Weather)
        result = {"type": "function_call_output", "call_id": call.call_id, "output": "It rains."}
        conversation = [*asking(WEATHER), call, result]
        answer = self.client.responses.parse(**request, input=conversation, tool_choice="none", max_output_tokens=8)
        self.assertTrue(answer.output_text)

    def test_refusals_name_their_field(self) -> None:
        with self.assertRaises(openai.BadRequestError) as stored:
            self.client.responses.create(model=MODEL, input="More.", previous_response_id="resp_1")
        with self.assertRaises(openai.BadRequestError) as long:
            self.client.chat.completions.create(model=MODEL, messages=asking("lava " * 200_000), stream=True)
        self.assertEqual(
            (stored.exception.param, long.exception.code), ("previous_response_id", "context_length_exceeded")
        )

    def test_rerank(self) -> None:
        documents = ["Pumice floats.", "Paris is the capital of France.", "Lyon lies in France."]
        request: dict[str, Any] = {"model": RERANKER, "query": QUESTION, "documents": documents, "top_n": 2}
        with cohere.Client(TOKEN, base_url=self.url) as v1, cohere.ClientV2(TOKEN, base_url=self.url) as v2:
            first = v1.rerank(**request, return_documents=True)
            second = v2.rerank(**request, max_tokens_per_doc=4000)
        self.assertEqual([result.document.text for result in first.results], documents[1:])
        self.assertEqual([result.index for result in second.results], [1, 2])
        self.assertGreater(second.results[0].relevance_score, 0.9)
