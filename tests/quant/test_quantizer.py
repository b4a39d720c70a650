import shutil
import sys
import threading
from types import SimpleNamespace

import psutil
import pytest
import torch
from safetensors.torch import load, load_file, save

from cosmos_demo.errors import Stopped, UserError
from cosmos_demo.models.generators.distilled import distillation_in
from cosmos_demo.models.generators.quantize import quantize_checkpoint
from cosmos_demo.quant import layout, load_transformer, transformer_files
from cosmos_demo.run import RunContext
from tests.support.tiny_generators import POISON, build_generator, sample, stock_pipeline

pytest.importorskip("modelopt")

QUICK = {"prompts": ["a kite", "a boat"], "size": (32, 32), "steps": 1}


def quantize(source, out, emit=lambda event: None, stop=None, **settings):
    stop = stop or threading.Event()
    return quantize_checkpoint(source, out, run=RunContext(emit, stop), **QUICK | settings)


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def refusal(source, out, **settings):
    """The message, having checked that it came before any work and left nothing behind."""
    events, before = [], set(out.parent.iterdir())
    with pytest.raises(UserError) as caught:
        quantize(source, out, events.append, **settings)
    assert not events
    assert set(out.parent.iterdir()) == before
    return str(caught.value)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = build_generator(tmp_path_factory.mktemp("dense"), sound=True, num_hidden_layers=1)
    (folder / "LICENSE").write_text("Terms")
    (folder / "vae" / "optimizer.bin").write_bytes(POISON)
    return folder


@pytest.fixture
def own_source(source, tmp_path):
    return shutil.copytree(source, tmp_path / "source")


@pytest.fixture(scope="module")
def finished(source, tmp_path_factory):
    events, before = [], contents(source)
    report = quantize(source, tmp_path_factory.mktemp("out"), events.append, steps=2)
    return SimpleNamespace(report=report, out=report.out, events=events, source_before=before)


@pytest.mark.slow
def test_the_result_is_a_whole_pipeline_that_generates_close_to_the_original(source, finished):
    pipeline = stock_pipeline(finished.out, transformer=load_transformer(finished.out))
    original = sample(stock_pipeline(source))
    assert 0 < (sample(pipeline) - original).norm() / original.norm() < 0.1
    assert pipeline.sound_tokenizer is not None


@pytest.mark.slow
def test_a_distilled_checkpoint_is_calibrated_in_its_own_steps_and_stays_distilled(
    own_source, tmp_path
):
    (own_source / "modular_model_index.json").write_text('{"distilled_sigmas": [1.0, 0.625]}')
    times = set()

    def watch(module, arguments):
        if type(module).__name__ == "Timesteps":
            times.add(round(float(arguments[0][0]), 3))

    with torch.nn.modules.module.register_module_forward_pre_hook(watch):
        quantize(own_source, tmp_path / "out")
    assert times == {1.0, 0.625}
    assert distillation_in("It", tmp_path / "out") == distillation_in("It", own_source)


def test_the_result_has_the_published_names_shapes_and_types(finished, tmp_path):
    def forms(folder):
        tensors = load_file(transformer_files(folder)[0])
        return {name: (tensor.shape, tensor.dtype) for name, tensor in tensors.items()}

    like_published = build_generator(tmp_path, packed=True, sound=True, num_hidden_layers=1)
    assert forms(finished.out) == forms(like_published)


def test_the_licence_is_carried_over_and_no_pickle_is(finished):
    assert (finished.out / "LICENSE").read_text() == "Terms"
    endings = {file.suffix for file in contents(finished.out)}
    assert endings == {"", ".json", ".jinja", ".safetensors"}
    assert "vision_encoder" not in (finished.out / "model_index.json").read_text()


def test_whoever_can_read_the_config_can_read_the_weights(finished):
    assert len({file.stat().st_mode for file in contents(finished.out)}) == 1


def test_the_original_is_left_as_it_was(source, finished):
    assert contents(source) == finished.source_before


def test_both_towers_get_awq_scales(finished):
    layer = load_transformer(finished.out).layers[0]
    for tower in (layer.mlp, layer.mlp_moe_gen):
        assert tower.down_proj.input_scale.std() > 0


def test_the_report_gives_true_sizes_and_errors(source, finished):
    report = finished.report
    assert report.linears == 15
    assert report.bytes_before == transformer_files(source)[0].stat().st_size
    assert report.bytes_after == transformer_files(finished.out)[0].stat().st_size
    original = load_transformer(source).get_submodule(report.worst_linear).weight.float()
    packed = load_transformer(finished.out).get_submodule(report.worst_linear)
    error = (packed.dequantize().float() * packed.input_scale - original).norm() / original.norm()
    assert report.worst_weight_error == pytest.approx(float(error), rel=1e-3)
    assert 0.05 < report.weight_error <= report.worst_weight_error < 0.3
    assert 0 < report.output_error < 0.1
    assert 30 < report.psnr_db < 80


@pytest.mark.slow
def test_the_prompt_that_is_judged_has_no_say_in_the_weights(source, finished, tmp_path):
    other = quantize(source, tmp_path / "out", prompts=["a kite", "fog on a hill"], steps=2)
    assert other.held_out_prompt == "fog on a hill"
    assert other.output_error != finished.report.output_error
    files = transformer_files(other.out) + transformer_files(finished.out)
    assert files[0].read_bytes() == files[1].read_bytes()


def test_progress_never_runs_backwards_within_a_stage(finished):
    fractions = {}
    for event in finished.events:
        fractions.setdefault(event.stage, []).append(event.fraction or 0)
    assert fractions["Calibrating"] == [0.5, 1]
    assert all(seen == sorted(seen) and seen[-1] <= 1 for seen in fractions.values())


@pytest.mark.slow
def test_edge_quantizes_on_video_and_the_library_prints_nothing(tmp_path, capsys):
    edge = build_generator(tmp_path / "edge", kind="edge", num_hidden_layers=1)
    report = quantize(edge, tmp_path / "new" / "out", lambda event: print("event"), frames=5)
    assert report.linears == 13
    assert report.output_error < 0.15
    assert set(capsys.readouterr().out.split()) == {"event"}


@pytest.mark.slow
@pytest.mark.parametrize("stage", ["Loading the original", "Choosing scales", "Loading the result"])
def test_stopping_leaves_nothing_behind(source, tmp_path, stage):
    stop = threading.Event()

    def stop_at_stage(event):
        assert not (tmp_path / "out").exists()
        if event.stage == stage:
            stop.set()

    with pytest.raises(Stopped):
        quantize(source, tmp_path / "out", stop_at_stage, stop)
    assert not list(tmp_path.iterdir())


def test_a_diverged_model_is_refused_before_calibration(own_source, tmp_path):
    file = own_source / "transformer" / layout.WEIGHTS_FILE
    file.write_bytes(save(load(file.read_bytes()) | {"proj_in.bias": torch.full([64], torch.nan)}))
    with pytest.raises(UserError, match="not finite"):
        quantize(own_source, tmp_path / "out")


def test_a_missing_extra_is_named(source, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "modelopt", None)
    assert ".[quantize]" in refusal(source, tmp_path / "out")


def test_a_packed_source_is_refused(finished, tmp_path):
    assert "already in NVFP4" in refusal(finished.out, tmp_path / "out")


def test_a_transformer_on_its_own_is_refused(source, tmp_path):
    assert "model_index.json" in refusal(source / "transformer", tmp_path / "out")


@pytest.mark.parametrize("part", ["vae", "text_tokenizer", "scheduler"])
def test_a_missing_component_is_named(own_source, tmp_path, part):
    shutil.rmtree(own_source / part)
    assert f"{part} is missing" in refusal(own_source, tmp_path / "out")


def test_a_component_with_only_pickled_weights_is_refused(own_source, tmp_path):
    (own_source / "vae" / layout.WEIGHTS_FILE).unlink()
    assert "never opened" in refusal(own_source, tmp_path / "out")


def test_a_folder_in_use_is_not_overwritten(source, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "notes.txt").write_text("mine")
    assert "not an empty folder" in refusal(source, tmp_path / "out")
    assert (tmp_path / "out" / "notes.txt").read_text() == "mine"


def test_the_result_cannot_go_inside_the_original(source):
    assert "inside the original" in refusal(source, source / "out")


def test_a_place_that_cannot_be_written_is_refused(source, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match="could not be written"):
        quantize(source, tmp_path / "file" / "out")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"prompts": ["a kite", "a kite"]}, "two different prompts"),
        ({"size": (100, 64)}, "multiples of 16"),
        ({"frames": 4}, "4 frames"),
        ({"steps": 0}, "0 steps"),
        ({"device": "cuda:63"}, "cuda:63"),
    ],
)
def test_impossible_settings_are_explained(source, tmp_path, settings, words):
    assert words in refusal(source, tmp_path / "out", **settings)


def test_a_full_disk_is_found_before_the_work(source, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=20_000))
    assert "of disk space, and 20 kB is free" in refusal(source, tmp_path / "out")


def test_too_little_memory_is_found_before_the_work(source, tmp_path, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=3_000_000))
    assert "of memory, and 3 MB is free" in refusal(source, tmp_path / "out")


@pytest.mark.gpu
def test_a_gpu_quantizes_as_well_as_a_cpu(source, finished, tmp_path):
    report = quantize(source, tmp_path / "out", device="cuda", steps=2)
    assert report.weight_error == pytest.approx(finished.report.weight_error, rel=0.2)
    assert report.output_error < 0.1
