"""Records what transformers makes of chat templates.

chat.py cases FOLDER            renders the folder's cases.txt into its answers.json
chat.py published OUT WHEEL     renders each template in a zip file, and tokenises chats for two published models
"""

import json
import sys
import zipfile
from datetime import datetime
from pathlib import Path
from typing import Any
from unittest import mock

from transformers import AutoTokenizer
from transformers.utils import chat_template_utils

Json = dict[str, Any]

NOW = datetime(2025, 3, 4, 15, 6, 7)
MODELS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "ibm-granite/granite-3.1-1b-a400m-instruct"]
CASE_INPUT: Json = {
    "text": "héllo wörld 😀",
    "numbers": [3, 1, 2],
    "data": {"b": [1, 2.0, None, 1e22, 2**64], "a": "é", "items": {"deep": True}},
    "people": [{"name": {"first": "x"}, "age": 40}, {"name": {"first": "y"}, "age": 0}],
}
PROPERTIES: Json = {
    "town": {"type": "string", "description": 'A "town" <b> in Österreich'},
    "days": {"type": "integer", "minimum": 1, "default": 3},
    "units": {"type": "array", "items": {"type": "string", "enum": ["C", "F"]}},
    "near": {"type": "object", "properties": {"km": {"type": ["number", "null"], "maximum": 2.5}}},
}


def tool(name: str, about: str, **schema: Any) -> Json:
    function = {"name": name, "description": about, "parameters": {"type": "object", **schema}}
    return {"type": "function", "function": function}


TOOLS = [
    tool("forecast", "Tomorrow's weather.\nOr later.", properties=PROPERTIES, required=["town"]),
    tool("now", "The time", properties={}),
]


def said(role: str, content: str, **more: Any) -> Json:
    return {"role": role, "content": content, **more}


def call(number: int, name: str, **arguments: Any) -> Json:
    return {"id": f"call0000{number}", "type": "function", "function": {"name": name, "arguments": arguments}}


def conversations() -> list[Json]:
    system, question = said("system", " Be brief.\n"), said("user", "\n  Wetter in Graz? 🌦 <b>{{ x }}</b>\t")
    first, second = call(1, "forecast", town="Gräz", days=2, units=["C"], near={"km": None}), call(2, "now")
    results = [said("tool", '{"sky": "klar"}', tool_call_id="call00001"), said("tool", "12", tool_call_id="call00002")]
    thought = {"reasoning_content": "Hm.\n", "thinking": "Hm.\n"}
    talk = [question, said("assistant", " Sonnig. ", **thought), said("user", "\u0301日本語で")]
    return [
        {"messages": [question]},
        {"messages": [system, *talk]},
        {"messages": talk, "enable_thinking": False, "reasoning_effort": "low"},
        {"messages": [question, said("assistant", "<think>\nHm.\n</think>\n\nJa")], "add_generation_prompt": False},
        {"messages": [question], "tools": TOOLS},
        {"messages": [system, question], "tools": TOOLS},
        {
            "messages": [system, question, said("assistant", "", tool_calls=[first], **thought), results[0]],
            "tools": TOOLS,
        },
        {
            "messages": [question, said("assistant", "Wait.", tool_calls=[first, second]), *results, *talk[1:]],
            "tools": TOOLS,
        },
    ]


def render(source: str, variables: Json) -> str | None:
    try:
        with mock.patch.object(chat_template_utils, "datetime", mock.Mock(now=lambda: NOW)):
            return str(chat_template_utils._compile_jinja_template(source).render(**variables))
    except Exception:  # a template fails with any of Python's errors
        return None


def record(path: Path, templates: dict[str, str], inputs: list[Json]) -> None:
    rows = [
        json.dumps(
            {"name": name, "source": source, "texts": [render(source, given) for given in inputs]}, ensure_ascii=False
        )
        for name, source in templates.items()
    ]
    path.write_text(f'{{"inputs": {json.dumps(inputs)}, "templates": [\n' + ",\n".join(rows) + "\n]}\n")


def record_ids(path: Path) -> None:
    """Leaves out the chats that Scoria amends on purpose: those with tools or calls that the template drops."""
    chats = []
    for model, count in zip(MODELS, [2, 6], strict=True):
        tokenizer = AutoTokenizer.from_pretrained(model)
        for chat in conversations()[:count]:
            goes_on = not chat.get("add_generation_prompt", True)
            ids = tokenizer.apply_chat_template(
                chat["messages"],
                tools=chat.get("tools"),
                add_generation_prompt=not goes_on,
                continue_final_message=goes_on,
            )["input_ids"]
            chats.append({"model": model, "continue": goes_on, "ids": ids, **chat})
    path.write_text(json.dumps(chats))


def main(task: str, folder: str, *archives: str) -> None:
    out = Path(folder)
    if task == "cases":
        lines = (out / "cases.txt").read_text().splitlines()
        record(out / "answers.json", {f"line {i}": s.replace("⏎", "\n") for i, s in enumerate(lines, 1)}, [CASE_INPUT])
        return
    templates: dict[str, str] = {}
    for archive in archives:
        with zipfile.ZipFile(archive) as files:
            templates |= {name: files.read(name).decode() for name in files.namelist() if name.endswith(".jinja")}
    usual = {"tools": None, "documents": None, "add_generation_prompt": True, "bos_token": "<s>", "eos_token": "</s>"}
    record(out / "texts.json", templates, [usual | chat for chat in conversations()])
    record_ids(out / "ids.json")


if __name__ == "__main__":
    main(*sys.argv[1:])
