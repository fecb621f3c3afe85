"""The config file that remembers how to start Python on each board."""

from __future__ import annotations

import os
from pathlib import Path

import msgspec
import platformdirs

from armbench.support.errors import UsageError
from armbench.support.files import atomic_write, read_text


class Host(msgspec.Struct, forbid_unknown_fields=True):
    """`command` starts a Python on the board: an interpreter, or a container command that ends in one."""

    command: list[str]


class Config(msgspec.Struct, forbid_unknown_fields=True):
    version: int = 1
    hosts: dict[str, Host] = {}


def config_path() -> Path:
    return Path(os.environ.get("ARMBENCH_CONFIG") or Path(platformdirs.user_config_dir("armbench"), "hosts.json"))


def remembered_command(host: str) -> list[str] | None:
    entry = _read().hosts.get(host)
    return entry.command if entry else None


def remember_command(host: str, command: list[str]) -> None:
    config = _read()
    config.hosts[host] = Host(command)
    with atomic_write(config_path()) as file:
        file.write(msgspec.json.format(msgspec.json.encode(config)) + b"\n")


def _read() -> Config:
    path = config_path()
    try:
        config = msgspec.json.decode(read_text(path), type=Config) if path.exists() else Config()
    except msgspec.DecodeError as error:
        raise UsageError(f"cannot read {path}: {error}") from None
    if config.version != 1:
        raise UsageError(f"{path} is of version {config.version}, which needs a newer armbench")
    return config
