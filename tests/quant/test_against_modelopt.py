import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from benchmarks import quant_modelopt
from cosmos_demo.quant import PackedLinear, load_transformer, transformer_files, unpack_linears
from cosmos_demo.quant.kernels import plain, table
from cosmos_demo.quant.kernels.probe import every_case, same_bits
from cosmos_demo.quant.weight import pack
from tests.support.tiny_generators import sample, stock_pipeline

pytest.importorskip("modelopt")

PICTURE = Image.radial_gradient("L").convert("RGB")
MODES = {
    "text to image": {},
    "text to video": {"num_frames": 5},
    "image to video": {"num_frames": 5, "image": PICTURE},
    "continuing a clip": {"num_frames": 9, "video": [PICTURE] * 5},
}


@pytest.fixture(scope="module")
def made_by_modelopt(dense_folder, tmp_path_factory):
    return quant_modelopt.make_checkpoint(dense_folder, tmp_path_factory.mktemp("modelopt") / "out")


@pytest.fixture(scope="module")
def theirs(made_by_modelopt):
    return quant_modelopt.restore_pipeline(made_by_modelopt)


@pytest.fixture(scope="module")
def ours(made_by_modelopt):
    return stock_pipeline(made_by_modelopt, transformer=load_transformer(made_by_modelopt))


@pytest.mark.parametrize("kernel", [plain, table], ids=["plain", "table"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
@pytest.mark.parametrize("global_scale", [1e-7, 3.7e-4, 1.0])
def test_every_byte_under_every_scale_decodes_to_modelopts_bits(kernel, dtype, global_scale):
    weight = every_case(global_scale=global_scale)
    assert same_bits(kernel.dequantize(weight, dtype), quant_modelopt.dequantize(weight, dtype))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_packing_gives_modelopts_bytes_with_ties_zeros_and_outliers(dtype):
    weight = torch.randn(64, 256, generator=torch.Generator().manual_seed(0))
    weight *= torch.logspace(-8, 2, 64)[:, None]
    # With this largest magnitude the global scale is 1, which makes the next row exact ties.
    weight[0, 0] = 6 * 448
    weight[1, :16] = torch.tensor([6, 0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5]).repeat(2)
    weight[1, 8:16] *= -1
    weight[2] = 0
    weight = weight.to(dtype)
    assert all(map(torch.equal, pack(weight), quant_modelopt.pack(weight)))


@pytest.mark.slow
def test_every_loaded_weight_has_modelopts_bits(ours, theirs):
    equal = []
    for name, layer in ours.transformer.named_modules():
        if isinstance(layer, PackedLinear):
            reference = theirs.transformer.get_submodule(name)
            equal.append(
                same_bits(layer.dequantize(), reference.weight_quantizer(reference.weight))
            )
    assert equal == [True] * 29


@pytest.mark.parametrize("mode", MODES)
def test_the_pipeline_gives_modelopts_latents(ours, theirs, mode):
    assert same_bits(sample(ours, **MODES[mode]), sample(theirs, **MODES[mode]))


def test_the_pipeline_gives_modelopts_pixels_once_unpacked_too(made_by_modelopt, theirs):
    transformer = load_transformer(made_by_modelopt)
    unpack_linears(layer.mlp_moe_gen for layer in transformer.layers)
    unpacked = stock_pipeline(made_by_modelopt, transformer=transformer)
    assert same_bits(sample(unpacked, output_type="pt"), sample(theirs, output_type="pt"))


def test_our_files_have_modelopts_names_shapes_and_types(packed_folder, made_by_modelopt):
    def forms(folder):
        tensors = load_file(transformer_files(folder)[0])
        return {name: (tensor.shape, tensor.dtype) for name, tensor in tensors.items()}

    assert forms(packed_folder) == forms(made_by_modelopt)
