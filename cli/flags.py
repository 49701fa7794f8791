"""Flags that several commands take."""

import argparse

from trackrecord.cli import values


def add_where(parser: argparse.ArgumentParser, what: str) -> None:
    parser.add_argument(
        "--where",
        metavar="NAME=VALUE",
        type=values.where,
        action="append",
        default=[],
        help=f"only {what}, such as tenant=acme; may be repeated",
    )


def add_by(parser: argparse.ArgumentParser, what: str) -> None:
    parser.add_argument("--by", metavar="NAME", action="append", default=[], help=f"{what}; may be repeated")


def add_versions(parser: argparse.ArgumentParser, candidate: str) -> None:
    baseline = "another version (default: the baseline in force)"
    for flag, purpose in (("--candidate", candidate), ("--baseline", baseline)):
        parser.add_argument(flag, metavar="V", type=values.version, help=purpose)
