"""Pack a dense Cosmos3 generator into NVFP4."""

import argparse
from contextlib import closing
from pathlib import Path

from cosmos_demo.quant.quantizer.report import QuantizeReport
from cosmos_demo.units import format_bytes


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        dest="source",
        required=True,
        metavar="ID_OR_FOLDER",
        help="Cosmos3-Nano, Cosmos3-Edge, or a fine-tune's Hub id or folder",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder")
    parser.add_argument("--device", help="cuda or cpu (default: the GPU, if there is one)")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from cosmos_demo.cli.console import Console
    from cosmos_demo.engines.manager import Manager
    from cosmos_demo.workflows.quantize import quantize

    reports: list[QuantizeReport] = []
    events = quantize(Manager(), arguments.source, arguments.out, arguments.device, reports.append)
    with closing(Console()) as console, closing(events):
        for event in events:
            console.follow(event)
        console.write(_summary(reports[0]), result=True)


def _summary(report: QuantizeReport) -> str:
    before, after = format_bytes(report.bytes_before), format_bytes(report.bytes_after)
    return (
        f"Wrote {report.out}, with {report.linears} Linears packed.\n"
        f"Transformer size  {before} to {after}, "
        f"{report.bytes_before / report.bytes_after:.1f}× smaller\n"
        f"Weight error      {report.weight_error:.1%}; "
        f"at worst {report.worst_weight_error:.1%}, in {report.worst_linear}\n"
        f"Output error      {report.output_error:.1%} in the latents of a held-out prompt, "
        f"{report.psnr_db:.1f} dB PSNR in its pixels"
    )
