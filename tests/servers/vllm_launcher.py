"""Runs vLLM's own HTTP server with no GPU. It is started in vLLM's environment, not imported.

The routes, the checks on a request, media decoding, the model's processor and the reasoning parser
are vLLM's, and so is the choice of where in a reply a schema begins to bind. Only the engine is
replaced: it writes down the prompt that the model would get, and streams one reply. Importing vLLM
is slow, so one process runs several servers.

Usage: vllm_launcher.py PROMPTS_FILE ARGUMENTS...  (each is a JSON list for `vllm serve`)
"""

import asyncio
import copy
import json
import sys
from pathlib import Path

import uvicorn
from vllm import AsyncEngineArgs
from vllm.config import VllmConfig
from vllm.entrypoints.common.cli_args import make_arg_parser
from vllm.entrypoints.launchers.api_server.app_state import init_app_state
from vllm.entrypoints.launchers.app import build_app
from vllm.outputs import CompletionOutput, RequestOutput
from vllm.platforms.cpu import CpuPlatform
from vllm.renderers import renderer_from_config
from vllm.utils.argparse_utils import FlexibleArgumentParser
from vllm.v1.engine.input_processor import InputProcessor
from vllm.v1.request import Request
from vllm.v1.structured_output import StructuredOutputManager

TASKS = ("generate",)
# This looks for the CPU kernels, which the wheel lacks and no request reaches.
CpuPlatform.check_and_update_config = lambda *arguments: None


class RecordingEngine:
    errored = False

    def __init__(self, arguments, prompts_file):
        options = AsyncEngineArgs.from_cli_args(arguments)
        self.model_config = options.create_model_config()
        self.vllm_config = VllmConfig(
            model_config=self.model_config,
            structured_outputs_config=options.create_structured_outputs_config(),
        )
        self.renderer = renderer_from_config(self.vllm_config)
        self.input_processor = InputProcessor(self.vllm_config, self.renderer)
        self.structured = StructuredOutputManager(self.vllm_config)
        self.prompts_file = prompts_file

    def check_admission(self, *arguments): ...

    async def check_health(self): ...

    async def generate(self, prompt, sampling, request_id, **options):
        # As the real engine does first. It refuses a prompt that is too long.
        request = self.input_processor.process_inputs(request_id, prompt, sampling, TASKS)
        tokenizer, ids = self.renderer.tokenizer, request.prompt_token_ids
        text = tokenizer.decode(ids)
        with self.prompts_file.open("a") as file:
            print(json.dumps(text), file=file)
        reply = "Yes, safe"
        if text.endswith("<think>\n"):
            reply = f"Hmm boxes</think>{reply}"
        elif "<think>\nYour reasoning." in text and "without tags" not in text:
            reply = f"<think>Hmm boxes</think>{reply}"
        tokens = tokenizer.encode(reply, add_special_tokens=False)
        if sampling.structured_outputs:
            request.reasoning_ended = options.get("reasoning_ended")
            request.reasoning_parser_kwargs = options.get("reasoning_parser_kwargs")
            scheduled = Request.from_engine_core_request(request, None)
            free = self.structured._get_constraint_bounds(scheduled, tokens).constraint_start
            if free <= len(tokens):
                tokens[free:] = tokenizer.encode('{"safe": true}', add_special_tokens=False)
        for count, token in enumerate(tokens, start=1):
            finish = "stop" if count == len(tokens) else None
            piece = CompletionOutput(
                0, tokenizer.decode([token]), [token], None, None, finish_reason=finish
            )
            yield RequestOutput(request_id, None, ids, None, [piece], finished=bool(finish))


async def main(prompts_file, *command_lines):
    parser, servers = make_arg_parser(FlexibleArgumentParser()), []
    for line in command_lines:
        # vLLM writes the reasoning parser into a default, which the next server would share.
        arguments = copy.deepcopy(parser.parse_args([*json.loads(line), "--disable-log-stats"]))
        engine = RecordingEngine(arguments, Path(prompts_file))
        app = build_app(arguments, TASKS, engine.model_config)
        await init_app_state(engine, app.state, arguments, TASKS)
        servers.append(uvicorn.Server(uvicorn.Config(app, "127.0.0.1", arguments.port)))
    await asyncio.gather(*(server.serve() for server in servers))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
