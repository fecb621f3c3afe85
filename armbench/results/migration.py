"""What results from earlier releases lack, worked out from what they have."""

from __future__ import annotations

from armbench.results.identity import Identity
from armbench.results.record import Result


def identity_of(result: Result) -> Identity:
    """A setting that an older result does not record counts as being at its default."""
    if result.identity:
        return result.identity
    model, config, system = result.model, result.config, result.system
    method = (config.convolution_method or "default").lower()
    return Identity(runtime_version=config.runtime_version).adding(
        network={"graph": model.sha256, "weights": model.weights_sha256, "inputs": model.inputs},
        precision={"type": model.type},
        runtime={
            "name": config.runtime,
            "target": config.target,
            "device": config.device,
            "fast_math": config.fast_math or None,
            "convolution_method": None if method == "default" else method,
        },
        cores={"threads": config.threads, "cpus": config.cpus},
        procedure={"once": result.procedure == "once" or None, "period": result.pacing and result.pacing.period_s},
        machine={"host": system.host, "board": system.board, "arch": system.arch, "emulated": system.emulated},
    )
