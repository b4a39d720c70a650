"""The shadow device refuses what a real one does, so that passing on it means something."""

import pytest
import torch

from tests.support.shadow_device import shadow_device


@pytest.mark.parametrize("kind", ["cuda", "mps"])
@pytest.mark.parametrize(
    "mistake",
    [
        lambda tensor: tensor + torch.ones(2),
        lambda tensor: torch.ones(2).add_(tensor),
        lambda tensor: torch.ones(3)[tensor.long()],
        lambda tensor: torch.cat([tensor, tensor.cpu()]),
        lambda tensor: tensor.numpy(),
        lambda tensor: torch.rand(2, device=tensor.device, generator=torch.Generator()),
    ],
)
def test_the_hosts_tensors_do_not_mix_with_the_devices(kind, mistake):
    with shadow_device(kind), pytest.raises((TypeError, RuntimeError), match="device"):
        mistake(torch.ones(2, device=kind))


@pytest.mark.parametrize(
    "mistake",
    [
        lambda tensor: tensor.double(),
        lambda tensor: tensor.to(torch.float8_e4m3fn),
        lambda tensor: tensor.view(torch.float8_e4m3fn),
        lambda tensor: torch.zeros(2, dtype=torch.float64).to(tensor.device),
    ],
)
def test_only_mps_lacks_fp64_and_fp8(mistake):
    with shadow_device("cuda"):
        assert mistake(torch.ones(2, device="cuda")).is_cuda
    with shadow_device("mps"), pytest.raises(TypeError, match="MPS"):
        mistake(torch.ones(2, device="mps"))


def test_it_counts_what_the_host_asks_for():
    with shadow_device() as device:
        values = torch.tensor([1.0, 2.0]).to("cuda")
        assert values.view(1, 2).T.float().mul(2).add_(1).sum().item() == 8
    assert device.counts == {"uploads": 1, "operations": 4, "read_backs": 1}


def test_a_graph_replays_on_the_memory_and_the_host_values_that_it_saw():
    with shadow_device() as device:
        graph, factor = torch.cuda.CUDAGraph(), torch.tensor(2.0)
        given, total = torch.ones(2, device="cuda"), torch.zeros(2, device="cuda")
        with torch.cuda.graph(graph):
            product = given * factor
            device.launch(lambda to, more: to.numpy().__iadd__(more.numpy()), total, product)
        assert (product.isnan().all(), total.tolist()) == (True, [0, 0])
        given[1], factor[()] = 5, 100
        device.counts.clear()
        graph.replay()
        assert device.counts == {"replays": 1, "operations": 1}
        assert product.tolist() == total.tolist() == [2, 10]
        given = given.clone()
        with pytest.raises(RuntimeError, match="freed"):
            graph.replay()


@pytest.mark.parametrize(
    "mistake",
    [
        lambda tensor: tensor.sum().item(),
        lambda tensor: bool(tensor.any()),
        lambda tensor: tensor[tensor > 0],
        lambda tensor: tensor[[0]],
        lambda tensor: tensor[tensor.argmax()],
        lambda tensor: tensor.__setitem__(0, 1.0),
        lambda tensor: tensor.copy_(torch.ones(2)),
        lambda tensor: torch.tensor([1], device="cuda"),
        lambda tensor: torch.cuda.synchronize(),
    ],
)
def test_a_capture_cannot_wait_for_the_device(mistake):
    with shadow_device():
        tensor = torch.ones(2, device="cuda")
        with (
            pytest.raises(RuntimeError, match="capturing"),
            torch.cuda.graph(torch.cuda.CUDAGraph()),
        ):
            mistake(tensor)
