"""The examples' --device option."""

import argparse

import singe as sg


def opened(name):
    try:
        return sg.empty(0, device=name).device
    except (RuntimeError, ValueError) as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def add_device_option(parser):
    parser.add_argument("--device", type=opened, default="cpu", help="cpu, cuda, hip or wgpu (default: %(default)s)")
