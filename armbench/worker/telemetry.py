"""Some runtimes report their use to their makers. armbench contacts nothing but what the user names."""

import os

# Each is read when its package is imported, so a call made afterwards would come too late for the first event.
SWITCHES = {"ORT_DISABLE_TELEMETRY": "1", "OPENVINO_TELEMETRY_OPTOUT": "1"}


def switch_off() -> None:
    os.environ.update(SWITCHES)
