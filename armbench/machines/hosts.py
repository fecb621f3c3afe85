"""The config file that remembers how to start Python on each board."""

from __future__ import annotations

import os
from pathlib import Path

import msgspec
import platformdirs

from armbench.support.files import read_text, write_file
from armbench.support.versioned import Versioned


class Host(msgspec.Struct, forbid_unknown_fields=True):
    """`command` starts a Python on the board: an interpreter, or a container command that ends in one."""

    command: list[str]


class Config(msgspec.Struct, forbid_unknown_fields=True):
    version: int = 1
    hosts: dict[str, Host] = {}


_FORMAT = Versioned("a file of hosts", Config, newest=1)


def config_path() -> Path:
    return Path(os.environ.get("ARMBENCH_CONFIG") or Path(platformdirs.user_config_dir("armbench"), "hosts.json"))


def remembered_command(host: str) -> list[str] | None:
    entry = _read().hosts.get(host)
    return entry.command if entry else None


def remember_command(host: str, command: list[str]) -> None:
    config = _read()
    config.hosts[host] = Host(command)
    write_file(config_path(), msgspec.json.format(msgspec.json.encode(config)) + b"\n")


def _read() -> Config:
    path = config_path()
    return _FORMAT.decode(read_text(path), path) if path.exists() else Config()
